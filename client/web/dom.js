// Builds and updates elements. A string always becomes text, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Record<string, string | undefined>} [attributes] @param {...Child} children
 */
export function el(tag, attributes = {}, ...children) {
	const element = document.createElement(tag);

	for (const [name, value] of Object.entries(attributes))
		if (value !== undefined) element.setAttribute(name, value);
	element.append(...children.flatMap((child) => child || []));
	return element;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id @param {new () => Kind} kind
 */
export function byId(id, kind) {
	const element = document.getElementById(id);

	if (!(element instanceof kind)) throw new Error(`the page has no #${id}`);
	return element;
}

/**
 * Gives parent these children by changing those that it has, which keeps focus, selection and
 * scrolling. The children must have no listeners.
 * @param {Element} parent @param {Node[]} children
 */
export function patch(parent, children) {
	children.forEach((child, i) => {
		const old = parent.childNodes[i];

		if (!old) {
			parent.append(child);
		} else if (old instanceof Element && child instanceof Element && old.tagName === child.tagName) {
			for (const name of old.getAttributeNames())
				if (!child.hasAttribute(name)) old.removeAttribute(name);
			for (const { name, value } of child.attributes)
				if (old.getAttribute(name) !== value) old.setAttribute(name, value);
			patch(old, [...child.childNodes]);
		} else if (!old.isEqualNode(child)) {
			old.replaceWith(child);
		}
	});
	while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** Puts them in this order, and moves none that is in place. @param {Element} parent @param {Element[]} children */
export function arrange(parent, children) {
	for (const child of [...parent.children]) if (!children.includes(child)) child.remove();
	children.forEach((child, i) => {
		if (parent.children[i] !== child) parent.insertBefore(child, parent.children[i] ?? null);
	});
}

/** @param {(string | HTMLElement)[]} heads @param {(string | HTMLElement)[][]} rows */
export function table(heads, rows) {
	/** @param {'th' | 'td'} tag @param {(string | HTMLElement)[]} cells */
	const row = (tag, cells) =>
		el('tr', {}, ...cells.map((cell) => (cell instanceof HTMLTableCellElement ? cell : el(tag, {}, cell))));

	return el('table', {}, el('thead', {}, row('th', heads)), el('tbody', {}, ...rows.map((cells) => row('td', cells))));
}

/** @param {string} label @param {string} title @param {() => void} act */
export function button(label, title, act) {
	const element = el('button', { type: 'button', title }, label);

	element.addEventListener('click', act);
	return element;
}
