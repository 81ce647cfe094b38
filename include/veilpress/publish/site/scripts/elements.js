// Elements are built node by node, never from markup, so a label from a code list can only ever be text.

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An attribute that is false is left out, and `onclick` and its like are listeners. */
function built(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

const html = (tag, attributes = {}, ...children) => built(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  built(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replace what an element holds, and hide it if that is nothing. */
function fill(id, ...children) {
  const node = byId(id);
  node.replaceChildren(...present(children));
  node.hidden = !node.hasChildNodes();
  return node;
}

const scrolling = (name, table) => html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": name }, table);
