// Text enters the document through here, and never as markup.
import {visible} from "./format.js";

const TIP_GAP = 14;

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
    const node = document.createElement(tag);
    node.className = className;
    node.append(...children.map((child) => typeof child === "string" ? visible(child) : child));
    return node;
}

/**
 * @template {Element} T
 * @param {T} node
 * @param {Record<string, string | number | boolean>} attributes
 */
export function withAttributes(node, attributes) {
    Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, String(value)));
    return node;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
export function svgElement(tag, attributes) {
    return withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
}

/**
 * @param {Event} event
 * @param {string} selector
 */
export function closest(event, selector) {
    return /** @type {Element} */ (event.target).closest(selector);
}

/**
 * @param {HTMLElement} node
 * @param {string[]} lines The first is a heading.
 */
export function setLines(node, lines) {
    node.replaceChildren(...lines.map((line, at) => element(at ? "span" : "b", "", line)));
}

/**
 * @param {string[]} lines
 * @param {{clientX: number, clientY: number}} point
 */
export function showTip(lines, {clientX, clientY}) {
    const tip = byId("tip");
    setLines(tip, lines);
    tip.hidden = false;
    const left = Math.min(clientX + TIP_GAP, innerWidth - tip.offsetWidth - TIP_GAP);
    const fitsBelow = clientY + tip.offsetHeight + 2 * TIP_GAP < innerHeight;
    const top = fitsBelow ? clientY + TIP_GAP : clientY - TIP_GAP - tip.offsetHeight;
    tip.style.transform = `translate(${Math.max(left, 0)}px, ${Math.max(top, 0)}px)`;
}

export function hideTip() {
    byId("tip").hidden = true;
}

/**
 * Keys that are held with Ctrl, Alt or Meta stay the browser's.
 * @param {HTMLElement} node
 * @param {Record<string, (event: KeyboardEvent) => void>} actions By key.
 */
export function onKeys(node, actions) {
    node.addEventListener("keydown", (event) => {
        const isTyping = event.target !== node && closest(event, "#search, dialog");
        if (actions[event.key] && !isTyping && !event.ctrlKey && !event.altKey && !event.metaKey) {
            event.preventDefault();
            event.stopPropagation();
            actions[event.key](event);
        }
    });
}

/**
 * Binds the keys that move through the rows of a table.
 * @param {HTMLElement} node
 * @param {() => number} rowsInSight
 * @param {(rows: number) => void} step
 */
export function onRowKeys(node, rowsInSight, step) {
    const page = () => Math.floor(rowsInSight()) - 1;
    onKeys(node, {
        "ArrowUp": () => step(-1),
        "ArrowDown": () => step(1),
        "PageUp": () => step(-page()),
        "PageDown": () => step(page()),
        "End": () => step(Infinity),
    });
}

/**
 * @param {HTMLElement} node
 * @param {(steps: number) => void} zoomBy
 */
export function onZoom(node, zoomBy) {
    node.addEventListener("wheel", (event) => {
        if (event.ctrlKey) {
            event.preventDefault();
            zoomBy(-Math.sign(event.deltaY) / 2);
        }
    });
}
