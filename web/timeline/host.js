// What the timeline asks of its node: the text of `times`, and a run of that node alone.
import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";

export function hostFor(node) {
  const times = () => {
    const widget = node.widgets.find(({ name }) => name === "times" || name === "task.times");
    const isWired = node.inputs.some(({ name, link }) => name === widget?.name && link != null);
    return isWired ? undefined : widget;
  };
  return {
    read: () => times()?.value,
    write(text) {
      app.canvas.emitBeforeChange(); // The pair makes it one step of Undo.
      times().value = text;
      app.canvas.emitAfterChange();
    },
    run: () => runAlone(node),
  };
}

/** ComfyUI runs only what an output node needs, so any other node gets one, in the prompt alone. */
async function runAlone(node) {
  const [prompt, id] = [await app.graphToPrompt(), executionId(node, app.rootGraph)];
  if (!prompt.output[id]) throw new Error("This node is muted or bypassed.");
  const target = node.constructor.nodeData.output_node ? id : `${id}-report`;
  const source = [id, node.findOutputSlot("report")];
  prompt.output[target] ??= {
    class_type: "PreviewAny",
    inputs: { source },
    _meta: { title: "Report" },
  };
  try {
    await api.queuePrompt(0, prompt, { partialExecutionTargets: [target] });
  } catch (error) {
    const [first] = Object.values(error.response?.node_errors ?? {}).flatMap(
      ({ errors }) => errors,
    );
    throw first ? new Error(`${first.message}: ${first.details}`) : error;
  }
}

/** The ids of the subgraphs that hold the node, and then its own. */
function executionId(node, graph) {
  if (node.graph === graph) return String(node.id);
  for (const outer of graph.nodes.filter(({ subgraph }) => subgraph)) {
    const inner = executionId(node, outer.subgraph);
    if (inner) return `${outer.id}:${inner}`;
  }
}
