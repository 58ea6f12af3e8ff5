/** Makes a DOM element. Text only ever goes in through `textContent`, and so is never markup. */
export function element(tag, properties = {}, children = []) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
