// Building and updating elements. Strings only ever become text nodes, so crawled text cannot become markup.

/** `tag` may carry classes, as in "p.note". `onclick` and the like are listeners, and `style` is an object. */
export function h(tag, ...parts) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(parts));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child != null && child !== false);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

/** As `fill`, but keeps the nodes that are there, and so the focus and the selection. Listeners are not copied. */
export function patch(element, ...children) {
  patchChildren(element, h("div", children));
}

function patchChildren(element, model) {
  const wanted = [...model.childNodes];
  wanted.forEach((node, index) => {
    const old = element.childNodes[index];
    if (!old) element.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== node.data) old.data = node.data;
    } else if (!old.isEqualNode(node)) {
      patchAttributes(old, node);
      patchChildren(old, node);
    }
  });
  while (element.childNodes.length > wanted.length) element.lastChild.remove();
}

function patchAttributes(element, model) {
  for (const name of element.getAttributeNames()) if (!model.hasAttribute(name)) element.removeAttribute(name);
  for (const { name, value } of model.attributes) {
    // The content security policy refuses a style attribute, but not the style object.
    if (name === "style") element.style.cssText = value;
    else if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}
