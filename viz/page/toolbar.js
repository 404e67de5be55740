// The controls above the panes.
import {scriptOf} from "./commands.js";
import {byId, element, onKeys, withAttributes} from "./dom.js";
import {amount, counted, percent} from "./format.js";

/** @typedef {import("./explorer.js").Explorer} Explorer */

/**
 * @param {string} text
 * @param {number} value
 */
function option(text, value) {
    return withAttributes(element("option", "", text), {value});
}

/** @param {Explorer} explorer */
function setUpWeights(explorer) {
    const {weights} = explorer.profile;
    const menu = /** @type {HTMLSelectElement} */ (byId("weight"));
    menu.append(...weights.map(({title, unit, self}, at) =>
        option(`${title} (${amount(self.reduce((a, b) => a + b, 0), unit)})`, at)));
    menu.addEventListener("change", () => explorer.setWeight(weights[menu.selectedIndex]));
    explorer.listeners.push(() => {
        menu.selectedIndex = weights.indexOf(explorer.weight);
    });
    onKeys(document.body, {
        "w": () => explorer.setWeight(weights[(menu.selectedIndex + 1) % weights.length]),
    });
}

/** @param {Explorer} explorer */
function setUpLevels(explorer) {
    const {deepest} = explorer.prefixes;
    const menu = /** @type {HTMLSelectElement} */ (byId("level"));
    const undo = /** @type {HTMLButtonElement} */ (byId("undo"));
    menu.append(withAttributes(option("mixed", 0), {disabled: true}));
    for (let level = 1; level <= deepest; level++) {
        menu.append(option(level === deepest ? "functions" : String(level), level));
    }
    menu.addEventListener("change", () => explorer.setLevel(menu.selectedIndex));
    undo.addEventListener("click", () => explorer.undo());
    explorer.listeners.push(() => {
        menu.selectedIndex = explorer.evenLevel;
        undo.disabled = explorer.past.length === 0;
    });
    onKeys(document.body, {"u": () => explorer.undo()});
    for (let digit = 0; digit <= 9; digit++) {
        const level = Math.min(digit || deepest, deepest);
        onKeys(document.body, {[digit]: () => explorer.setLevel(level)});
    }
}

/**
 * @param {Explorer} explorer
 * @param {() => void} leave Gives the keyboard back to the picture.
 */
function setUpSearch(explorer, leave) {
    const field = /** @type {HTMLInputElement} */ (byId("search"));
    let stop = -1;
    const advance = (/** @type {number} */ by) => {
        const {search} = explorer, stops = search.stops(explorer.functions);
        if (stops.length > 0) {
            stop = (Math.max(stop + by, -1) + stops.length) % stops.length;
            explorer.reveal(stops[stop].place, (prefix) => search.matches[prefix]);
        }
    };
    const summary = () => {
        const {search, functions} = explorer;
        const share = search.outermost(functions).reduce((sum, box) => sum + box.total, 0) /
            (functions.total || 1);
        const position = stop < 0 ? "" : ` · ${stop + 1} of ${search.stops(functions).length}`;
        return search.functions === 0 ? "no match"
            : `${counted(search.functions, "function")}, ${percent(share)}${position}`;
    };
    field.addEventListener("input", () => {
        stop = -1;
        explorer.find(field.value);
    });
    explorer.listeners.push(() => {
        byId("found").textContent = explorer.search.isOn ? summary() : "";
    });
    onKeys(field, {
        "Enter": (event) => advance(event.shiftKey ? -1 : 1),
        "ArrowDown": leave,
        "Escape": () => {
            explorer.find(field.value = "");
            leave();
        },
    });
    onKeys(document.body, {
        "/": () => {
            field.focus();
            field.select();
        },
        "n": () => advance(1),
        "N": () => advance(-1),
    });
}

/** @param {Explorer} explorer */
function setUpDialogs(explorer) {
    const open = (/** @type {string} */ id) =>
        /** @type {HTMLDialogElement} */ (byId(id)).showModal();
    const copy = () => {
        const script = /** @type {HTMLTextAreaElement} */ (byId("script"));
        script.value = scriptOf(explorer);
        open("commands");
        script.select();
        // Unlike navigator.clipboard, this works however the page is served.
        byId("copied").textContent =
            document.execCommand("copy") ? "Copied to the clipboard." : "Press Ctrl+C to copy.";
    };
    byId("copy").addEventListener("click", copy);
    byId("ask").addEventListener("click", () => open("help"));
    onKeys(document.body, {"c": copy, "?": () => open("help")});
}

/**
 * @param {Explorer} explorer
 * @param {() => void} focusPicture
 */
export function setUpToolbar(explorer, focusPicture) {
    setUpWeights(explorer);
    setUpLevels(explorer);
    setUpSearch(explorer, focusPicture);
    setUpDialogs(explorer);
}
