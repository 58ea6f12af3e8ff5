// Lists, in sentences, what keeps a user from reading the open graph.
() => {
  const { canvas, graph } = window.app;
  canvas.draw(true, true);
  const faults = canvas.low_quality ? [`No text is drawn at a zoom of ${canvas.ds.scale}.`] : [];
  const overlap = ([x, y, w, h], [X, Y, W, H]) => x < X + W && X < x + w && y < Y + H && Y < y + h;
  const isInside = ([x, y, w, h], [X, Y, W, H]) => x >= X && y >= Y && x + w <= X + W && y + h <= Y + H;
  graph.nodes.forEach((node, index) => {
    if (!isInside(node.boundingRect, canvas.visible_area)) faults.push(`${node.title} leaves the window.`);
    for (const other of graph.nodes.slice(index + 1)) {
      if (overlap(node.boundingRect, other.boundingRect)) faults.push(`${node.title} overlaps ${other.title}.`);
    }
  });
  for (const box of document.querySelectorAll(".dom-widget :is(textarea, .comfy-markdown, .tiptap, .geodesic-report)")) {
    const isShown = box.checkVisibility({ opacityProperty: true, visibilityProperty: true });
    if (isShown && box.scrollHeight > box.clientHeight + 1) {
      faults.push(`"${(box.value ?? box.textContent).slice(0, 30)}" is cut off.`);
    }
  }
  return faults;
};
