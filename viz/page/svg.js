// Pictures as files. They have their colours in attributes, and so need no style sheet.
import {svgElement} from "./dom.js";
import {visible} from "./format.js";

export const SVG_CHARACTER = 7.3;
const SVG_INK = "#1a1d23";

/**
 * @param {number} width
 * @param {number} height
 * @param {Element[]} children
 */
export function svgSheet(width, height, children) {
    const sheet = svgElement("svg", {width, height, "viewBox": `0 0 ${width} ${height}`,
        "font-family": "DejaVu Sans Mono, monospace", "font-size": 12, "fill": SVG_INK});
    sheet.append(svgElement("rect", {width, height, fill: "white"}));
    children.forEach((child) => sheet.append(child));
    return sheet;
}

/**
 * @param {string} text
 * @param {Record<string, string | number>} attributes
 */
export function svgText(text, attributes) {
    const node = svgElement("text", attributes);
    node.textContent = visible(text);
    return node;
}

/**
 * A rectangle with lines of text in it, and a tooltip.
 * @param {{x: number, y: number, width: number, height: number, fill: string}} shape
 * @param {string[]} lines
 * @param {string[]} tooltip
 */
export function svgBox(shape, lines, tooltip) {
    const group = svgElement("g", {}), title = svgElement("title", {});
    const pitch = shape.height / lines.length;
    title.textContent = tooltip.map(visible).join("\n");
    group.append(title, svgElement("rect", shape), ...lines.map((line, at) =>
        svgText(line, {x: shape.x + 4, y: shape.y + (at + 0.5) * pitch + 4})));
    return group;
}

/**
 * @param {Element} svg
 * @param {string} name The file's.
 */
export function saveSvg(svg, name) {
    const text = new XMLSerializer().serializeToString(svg), link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([text], {type: "image/svg+xml"}));
    link.download = name;
    link.click();
    URL.revokeObjectURL(link.href);
}
