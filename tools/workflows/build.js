// Builds a graph in the editor: one column a group, with the note at the top of the first.
async ({ nodes, groups, folded, note, downloads }) => {
  const { graph } = window.app;
  const [GAP, BADGE, MARGIN, HEADING, TITLE] = [12, 12, 10, 44, LiteGraph.NODE_TITLE_HEIGHT];
  const [NOTE_LINE, NOTE_LETTER] = [15, 7];
  const samplesAudio = (node) =>
    node.isInputConnected(node.findInputSlot("model")) && graph.nodes.some(({ type }) => type === "GeodesicSaveAudio");
  // The room that a node needs for what a run puts on it, by the width of its column.
  const HEIGHTS = {
    GeodesicCompare: (width) => 70 + 0.85 * width,
    GeodesicSaveAudio: () => 240,
    GuidedSampler: (width, node) => (samplesAudio(node) ? 860 : 600), // With a live spectrogram.
    LoadImage: (width) => 50 + width,
    PreviewImage: () => 290,
    SaveImage: (width) => 50 + width,
    CLIPTextEncode: () => 100,
  };
  // This node's report makes it grow by about so much, whatever room it had.
  const GROWTH = { GeodesicRestoreAudio: 110 };
  const create = (kind) => {
    const node = LiteGraph.createNode(kind);
    graph.add(node);
    return node;
  };

  const made = {};
  for (const [id, { class_type, inputs, _meta }] of Object.entries(nodes)) {
    const node = (made[id] = create(class_type));
    node.title = _meta.title || node.title;
    for (const [name, value] of Object.entries(inputs)) {
      if (Array.isArray(value)) made[value[0]].connect(value[1], node, node.findInputSlot(name));
      else node.widgets.find((widget) => widget.name === name).value = value;
    }
    const control = node.widgets?.find((widget) => widget.name === "control_after_generate");
    if (control) control.value = "fixed";
    const models = downloads.filter(({ name }) => Object.values(inputs).includes(name));
    if (models.length) node.properties.models = models;
  }
  // Describe Damage drops its timeline once it has seen that its source is a picture.
  await new Promise((done) => setTimeout(done, 500));

  const text = create("MarkdownNote");
  text.title = "Read me";
  text.widgets[0].value = note;
  HEIGHTS.MarkdownNote = (width) => {
    const lines = note.split("\n").map((line) => Math.ceil((NOTE_LETTER * line.length) / (width - 30)) || 1);
    return 30 + NOTE_LINE * lines.reduce((sum, count) => sum + count);
  };

  let left = 0;
  for (const { title, width, ids } of groups) {
    let [top, last] = [HEADING, null];
    for (const node of [...(left ? [] : [text]), ...ids.map((id) => made[id])]) {
      node.setSize([width, Math.ceil(Math.max(node.computeSize()[1], HEIGHTS[node.type]?.(width, node) ?? 0))]);
      if (folded.some((id) => made[id] === node)) node.flags.collapsed = true;
      const isBeside = node.collapsed && last?.collapsed;
      last = node;
      if (isBeside) top -= BADGE + TITLE + GAP;
      // The editor draws a pack's name above each of its nodes.
      if (node.constructor.nodeData?.python_module.startsWith("custom_nodes")) top += BADGE;
      node.pos = [left + MARGIN + (isBeside ? width / 2 : 0), top + TITLE];
      top += TITLE + (node.collapsed ? 0 : node.size[1]) + GAP;
    }
    const group = new LiteGraph.LGraphGroup(title);
    graph.add(group);
    group.pos = [left, 0];
    group.size = [width + 2 * MARGIN, top + (GROWTH[last.type] ?? 0)];
    left += width + 2 * MARGIN + GAP;
  }
};
