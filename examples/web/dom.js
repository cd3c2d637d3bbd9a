export const byId = (id) => document.getElementById(id);

/** Children that are strings become text, whatever a model has put in them. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
