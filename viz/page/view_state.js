// The view as named texts. The URL has them, and undo goes back through them.

/**
 * @typedef {object} Setting
 * @property {() => string} get
 * @property {(text: string) => void} set The text may come from a URL, and so be anything.
 * @property {"each" | "run" | "none"} [steps] Which of its changes undo stops at: each by default.
 * @typedef {Map<string, string>} State
 */

// Browsers ignore or refuse a page that changes its URL more often.
const URL_INTERVAL_MS = 350;

/**
 * @param {string} text
 * @param {number} count
 * @returns {number} The index that the text spells, or -1.
 */
export function parseIndex(text, count) {
    return /^\d+$/.test(text) && Number(text) < count ? Number(text) : -1;
}

export class ViewState {
    /** @param {import("./explorer.js").Explorer} explorer */
    constructor(explorer) {
        this.explorer = explorer;
        /** @type {Map<string, Setting>} In the order in which they are restored. */
        this.settings = new Map();
        /** @type {State} */
        this.first = this.now = new Map();
        /** @type {State[]} */
        this.past = [];
        /** The setting whose run of changes is the last step, if one is. */
        this.running = "";
        this.isUrlResting = false;
        this.onChange = () => {};
    }

    /** @param {Record<string, Setting>} settings */
    keep(settings) {
        Object.entries(settings).forEach(([name, setting]) => this.settings.set(name, setting));
    }

    /** Call it once all settings are there. */
    start() {
        this.first = this.read();
        this.followUrl();
        addEventListener("hashchange", () => this.followUrl());
        // An action may notify several times, and is over by the time of a microtask.
        this.explorer.listeners.push(() => queueMicrotask(() => this.record()));
    }

    /** @returns {State} */
    read() {
        return new Map([...this.settings].map(([name, {get}]) => [name, get()]));
    }

    /** @param {State} state */
    restore(state) {
        for (const [name, {get, set}] of this.settings) {
            const text = state.get(name) || "";
            if (text !== get()) {
                set(text);
            }
        }
        this.explorer.refold();
        this.now = this.read();
        this.running = "";
        this.onChange();
    }

    followUrl() {
        this.restore(new Map([...this.first, ...new URLSearchParams(location.hash.slice(1))]));
    }

    record() {
        const state = this.read();
        const changed = [...this.settings].filter(([name, {steps}]) =>
            steps !== "none" && state.get(name) !== this.now.get(name));
        if (changed.length > 0) {
            const run = changed.length === 1 && changed[0][1].steps === "run" ? changed[0][0] : "";
            if (!run || run !== this.running) {
                this.past.push(this.now);
            }
            this.running = run;
        }
        this.now = state;
        this.writeUrl();
        this.onChange();
    }

    undo() {
        const state = this.past.pop();
        if (state) {
            this.restore(state);
        }
    }

    writeUrl() {
        const unusual = [...this.now].filter(([name, text]) => text !== this.first.get(name));
        const hash = new URLSearchParams(unusual).toString();
        if (this.isUrlResting || hash === location.hash.slice(1)) {
            return;
        }
        history.replaceState(null, "", `#${hash}`);
        this.isUrlResting = true;
        setTimeout(() => {
            this.isUrlResting = false;
            this.writeUrl();
        }, URL_INTERVAL_MS);
    }
}
