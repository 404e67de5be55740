// Names and figures for people.
import {EDGE_HIDDEN, EDGE_INFERRED, EDGE_LINK} from "./profile.js";

/** @type {Map<string, string[]>} Each is a thousand of the one before. */
const SCALES = new Map([
    ["nanoseconds", ["ns", "µs", "ms", "s"]],
    ["bytes", ["B", "kB", "MB", "GB", "TB"]],
]);
const MAX_NAMED_LOCKS = 4;
const GROUPED = new Intl.NumberFormat("en");

/**
 * Spells out what could hide or reverse the text around it.
 * @param {string} text
 */
export function visible(text) {
    return text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\ufffe\uffff]/gu, (character) => {
        const digits = Number(character.codePointAt(0)).toString(16);
        const [escape, length] = digits.length > 2 ? ["\\u", 4] : ["\\x", 2];
        return escape + digits.padStart(length, "0");
    });
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function amount(value, unit) {
    const scale = SCALES.get(unit);
    if (!scale) {
        // A cost may be of any size.
        const isPlain = value < 1e15 && (value >= 1000 || Number.isInteger(value));
        const number = isPlain ? GROUPED.format(Math.round(value)) : Number(value.toPrecision(4));
        return number + (unit === "count" ? "" : ` ${unit}`);
    }
    let step = 0;
    for (; value >= 999.5 && step + 1 < scale.length; step++) {
        value /= 1000;
    }
    const figures = step === 0 || value >= 99.95 ? value.toFixed(0) : value.toPrecision(3);
    return `${figures} ${scale[step]}`;
}

/**
 * For a column, where only a unit that varies is worth its room.
 * @param {number} value
 * @param {string} unit
 */
export function figure(value, unit) {
    return amount(value, SCALES.has(unit) ? unit : "count");
}

/**
 * @param {string} text
 * @param {number} room In characters.
 */
export function shorten(text, room) {
    const characters = [...text];
    return characters.length > room ? `${characters.slice(0, room - 1).join("")}…` : text;
}

/** @param {number} share */
export function percent(share) {
    if (share > 0 && share < 0.0005) {
        return "<0.1%";
    }
    return share === 1 ? "100%" : `${(100 * share).toFixed(1)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
    return `${GROUPED.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @type {[number, string][]} */
const EDGE_MEANINGS = [
    [EDGE_LINK, "fused links"],
    [EDGE_INFERRED, "links that are inferred"],
    [EDGE_HIDDEN, "hidden invocations"],
];

/** @param {import("./profile.js").Lock[]} locks */
function describeLocks(locks) {
    const names = locks.slice(0, MAX_NAMED_LOCKS).map(({name}) => name).join(", ");
    return names && `on ${names}${locks.length > MAX_NAMED_LOCKS ? " and other locks" : ""}`;
}

/**
 * One call of a box, which may hold calls on other locks too, and have the label of one of those.
 * @param {string[]} call Its label, then lines about it.
 * @param {import("./compaction.js").Box} box
 * @param {string[]} lines About the box.
 */
export function describeCall(call, box, lines) {
    return box.invocations === 1 ? [...call, lines[1]]
        : [...call, `Its box has ${counted(box.invocations, "invocation")}; ${lines[1]}`];
}

/**
 * A box's label, then lines about it.
 * @param {import("./compaction.js").Boxes} boxes
 * @param {import("./compaction.js").Box} box
 * @param {import("./profile.js").Weight} weight
 * @param {import("./profile.js").Lock[]} locks
 */
export function describe(boxes, box, {title, unit}, locks) {
    const {name, module, marks = "", origin = ""} = boxes.prefixes.list[box.prefix];
    const ways = EDGE_MEANINGS.filter(([flag]) => box.edge & flag).map(([, meaning]) => meaning);
    return [
        `${name}'t${boxes.places.thread[box.place]}-${boxes.id(box)}${marks}`,
        `${title}: ${amount(box.total, unit)} total (${percent(boxes.share(box))}), ` +
            `${amount(box.self, unit)} self`,
        counted(box.invocations, "invocation") + (module ? ` in ${module}` : ""),
        describeLocks(box.expandable ? [] : locks.filter(({places}) =>
            places.some((place) => boxes.ofPlace[place] === box))),
        ways.length ? `calls to it include ${ways.join(", ")}` : "",
        ...origin.split("\n"),
    ].filter(Boolean);
}
