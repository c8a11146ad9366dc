// Building and updating elements. Strings become text nodes, never markup, so any name is safe to show.

export const find = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** A caller's name, kept from turning the direction of the text around it. */
export const named = (name) => element("bdi", { className: "name", title: name }, name);
export const quiet = (...children) => element("span", { className: "quiet" }, ...children);
export const badge = (text, tone) => element("span", { className: `badge ${tone}` }, text);

/** Leaves equal content in place, so that a selection in it lasts. */
export function fill(parent, ...children) {
  const fresh = parent.cloneNode();
  fresh.append(...children.filter(Boolean));
  if (!fresh.isEqualNode(parent)) parent.replaceChildren(...fresh.childNodes);
}

/** Keeps one view for each name, in order, so that the focus stays where it is. A view has a `root`. */
export function keep(parent, views, names, make) {
  for (const [name, view] of views) {
    if (!names.includes(name)) {
      view.root.remove();
      views.delete(name);
    }
  }
  names.forEach((name, place) => {
    if (!views.has(name)) views.set(name, make(name));
    const { root } = views.get(name);
    if (parent.children[place] !== root) parent.insertBefore(root, parent.children[place] ?? null);
  });
}
