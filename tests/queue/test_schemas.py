import pytest

from tools.server import PACK, ROOT


@pytest.fixture(scope="module")
def schemas(server):
    everything = server.call("/object_info")
    return {name: info for name, info in everything.items() if PACK in info["python_module"]}


def inputs(groups):
    for name, (_, details) in {**groups.get("required", {}), **groups.get("optional", {})}.items():
        yield name, details
        for option in details.get("options", []):
            if isinstance(option, dict):
                yield from inputs(option["inputs"])


def test_every_node_has_aliases_tooltips_and_a_help_page_that_names_its_inputs(schemas):
    assert schemas.keys() == {page.stem for page in (ROOT / "web/docs").glob("*.md")}
    for node, schema in schemas.items():
        page = (ROOT / f"web/docs/{node}.md").read_text("utf-8")
        assert schema["search_aliases"] and schema["description"], node
        for name, details in inputs(schema["input"]):
            assert details["tooltip"], (node, name)
        for name, _ in inputs(schema["input"]):
            assert f"`{name}`" in page or node == "ApplyGuidance", (node, name)


def test_the_loader_offers_the_published_model_first_then_the_starter_and_folders(schemas):
    options = schemas["AudioLDM2Loader"]["input"]["required"]["model"][1]["options"]
    assert options[0] == "cvssp/audioldm2-music"
    assert {"starter", "audioldm2", "musicldm"} <= set(options)
    assert (
        "audioldm2"
        not in schemas["GeodesicPixelModelLoader"]["input"]["required"]["model"][1]["options"]
    )
