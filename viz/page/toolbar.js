// The controls above the panes.
import {scriptOf} from "./commands.js";
import {byId, element, onKeys, withAttributes} from "./dom.js";
import {amount} from "./format.js";
import {saveSvg} from "./svg.js";

/** @typedef {import("./explorer.js").Explorer} Explorer */
/** @typedef {import("./tabs.js").Tabs} Tabs */
/** @typedef {import("./view_state.js").ViewState} ViewState */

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
    menu.append(withAttributes(option("mixed", 0), {disabled: true}));
    for (let level = 1; level <= deepest; level++) {
        menu.append(option(level === deepest ? "functions" : String(level), level));
    }
    menu.addEventListener("change", () => explorer.setLevel(menu.selectedIndex));
    explorer.listeners.push(() => {
        menu.selectedIndex = explorer.evenLevel;
    });
    for (let digit = 0; digit <= 9; digit++) {
        const level = Math.min(digit || deepest, deepest);
        onKeys(document.body, {[digit]: () => explorer.setLevel(level)});
    }
}

/** @param {ViewState} state */
function setUpUndo(state) {
    const button = /** @type {HTMLButtonElement} */ (byId("undo"));
    button.addEventListener("click", () => state.undo());
    onKeys(document.body, {"u": () => state.undo()});
    state.onChange = () => {
        button.disabled = state.past.length === 0;
    };
}

/**
 * @param {Explorer} explorer
 * @param {ViewState} state
 */
function setUpTableSwitch(explorer, state) {
    const box = /** @type {HTMLInputElement} */ (byId("show-table"));
    const set = (/** @type {boolean} */ isShown) =>
        document.body.classList.toggle("no-table", !(box.checked = isShown));
    box.addEventListener("change", () => {
        set(box.checked);
        explorer.notify();
    });
    state.keep({table: {get: () => box.checked ? "" : "off", set: (text) => set(text !== "off")}});
}

/** @param {Tabs} tabs */
function setUpPicture(tabs) {
    const zoomBy = (/** @type {number} */ steps) => {
        const {zoom} = tabs.current;
        if (zoom) {
            zoom.zoomBy(steps);
        }
    };
    const save = () => saveSvg(tabs.current.picture.toSvg(), `heddle-${tabs.name}.svg`);
    for (const button of document.querySelectorAll("[data-zoom]")) {
        button.addEventListener("click", () => zoomBy(Number(button.getAttribute("data-zoom"))));
    }
    byId("save").addEventListener("click", save);
    onKeys(document.body, {"[": () => zoomBy(-1), "]": () => zoomBy(1), "v": save});
}

/**
 * @param {Explorer} explorer
 * @param {Tabs} tabs
 */
function setUpDialogs(explorer, tabs) {
    const open = (/** @type {string} */ id) =>
        /** @type {HTMLDialogElement} */ (byId(id)).showModal();
    const copy = () => {
        const script = /** @type {HTMLTextAreaElement} */ (byId("script"));
        script.value = scriptOf(explorer.profile, tabs.current.commands());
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
 * @param {Tabs} tabs
 * @param {ViewState} state
 */
export function setUpToolbar(explorer, tabs, state) {
    setUpWeights(explorer);
    setUpLevels(explorer);
    setUpUndo(state);
    setUpTableSwitch(explorer, state);
    setUpPicture(tabs);
    setUpDialogs(explorer, tabs);
}
