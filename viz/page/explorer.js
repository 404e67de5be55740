// What the user has opened, chosen and searched for. Every pane draws from this.
import {patternOf} from "./commands.js";
import {Boxes} from "./compaction.js";
import {Prefixes} from "./profile.js";
import {Search} from "./search.js";
import {parseIndex} from "./view_state.js";

/**
 * @typedef {import("./compaction.js").Box} Box
 * @typedef {{command: string, code: string, levels: Uint8Array, level?: number}} Step
 * Its code is for the URL: a letter for the move, and a level or a place.
 */

// Of more boxes than this, a branch with less than this share starts with its callees hidden.
// Else the light branches would push the heavy ones out of sight.
const MANY_BOXES = 100, LIGHT_SHARE = 0.02;
// A view in which one box has this share to itself tells next to nothing.
const LONE_SHARE = 0.75;

export class Explorer {
    /** @param {import("./profile.js").Profile} profile */
    constructor(profile) {
        this.profile = profile;
        this.prefixes = new Prefixes(profile.prefixes);
        this.weight = profile.weights[0];
        this.first = this.firstStep();
        /** @type {Step[]} The commands that lead to the view. */
        this.trail = [this.first];
        this.boxes = this.compact(this.levels);
        /** @type {Boxes | null} */
        this.knownFunctions = null;
        /** @type {Map<number, boolean>} By a box's place: whether the user hid its callees. */
        this.folds = new Map();
        this.shown = this.unhidden();
        /** A place, so that it outlasts its box. */
        this.selected = this.shown.length ? this.shown[0].place : 0;
        this.search = new Search(profile, "");
        /** @type {(() => void)[]} */
        this.listeners = [];
    }

    /** @returns {Record<string, import("./view_state.js").Setting>} */
    get settings() {
        const {weights, places} = this.profile;
        const listFolds = () => [...this.folds].sort(([a], [b]) => a - b)
            .map(([place, isFolded]) => `${isFolded ? "h" : "s"}${place}`).join(".");
        return {
            by: {
                get: () => this.weight.name,
                set: (name) => this.weigh(weights.find((it) => it.name === name) || weights[0]),
            },
            moves: {
                get: () => this.trail.map(({code}) => code).join("."),
                set: (text) => this.replay(text.split(".")),
            },
            folds: {get: listFolds, set: (text) => {
                this.folds = new Map((text.match(/[hs]\d+/g) || [])
                    .map((code) => [Number(code.slice(1)), code[0] === "h"]));
            }},
            at: {get: () => String(this.selected), steps: "none", set: (text) => {
                this.selected = Math.max(parseIndex(text, places.first.length), 0);
            }},
        };
    }

    get levels() {
        return this.trail[this.trail.length - 1].levels;
    }

    get box() {
        return this.boxes.ofPlace[this.selected];
    }

    /** Each place as a box of its own. */
    get functions() {
        this.knownFunctions = this.knownFunctions || this.compact(null);
        return this.knownFunctions;
    }

    /** The level that is set everywhere, or 0. */
    get evenLevel() {
        return this.trail[this.trail.length - 1].level || 0;
    }

    /**
     * The level with which `compact` gives these, or 0 if none does.
     * @param {Uint8Array} levels
     */
    evenLevelOf(levels) {
        const level = levels.reduce((a, b) => Math.max(a, b), 1);
        return sameLevels(levels, this.stepTo(level).levels) ? level : 0;
    }

    /** @returns {Step} */
    firstStep() {
        const levels = Uint8Array.from(this.profile.places.level);
        const level = this.profile.compacted ? this.evenLevelOf(levels) : this.tellingLevel();
        return level ? this.stepTo(level) : {command: "", code: "", levels};
    }

    /** The first level at which no box that could be opened has most of the weight. */
    tellingLevel() {
        for (let level = 1; ; level++) {
            const {all, total} = this.compact(this.stepTo(level).levels);
            if (!all.some((box) => box.expandable && box.self > LONE_SHARE * total)) {
                return level;
            }
        }
    }

    /**
     * @param {number} level
     * @returns {Step}
     */
    stepTo(level) {
        const {graph, places} = this.profile;
        const levels = new Uint8Array(places.prefix.length)
            .map((_, place) => Math.min(level, this.prefixes.level[places.prefix[place]]));
        return {command: `compact ${graph} ${level}`, code: `l${level}`, levels, level};
    }

    /** @param {Uint8Array | null} levels */
    compact(levels) {
        return new Boxes(this.profile.places, this.prefixes, this.weight.self, levels);
    }

    unhidden() {
        const {all} = this.boxes, shown = [];
        for (let at = 0; at < all.length; at = this.isFolded(all[at]) ? all[at].end : at + 1) {
            shown.push(all[at]);
        }
        return shown;
    }

    /** Clears the way to the selection, and has the panes draw. */
    refold() {
        for (let box = this.box && this.box.caller; box; box = box.caller) {
            if (this.isFolded(box)) {
                this.folds.set(box.place, false);
            }
        }
        this.shown = this.unhidden();
        this.notify();
    }

    notify() {
        this.listeners.forEach((listener) => listener());
    }

    /** @param {Step[]} trail */
    go(trail) {
        this.trail = trail;
        this.boxes = this.compact(this.levels);
    }

    /**
     * @param {Set<Box>} moved
     * @param {number} level
     * @param {string} command
     * @param {string} code
     */
    move(moved, level, command, code) {
        const {prefix} = this.profile.places;
        const levels = this.levels.map((old, place) => moved.has(this.boxes.ofPlace[place])
            ? Math.min(level, this.prefixes.level[prefix[place]]) : old);
        // A detour that ends where it began needs no commands.
        const earlier = this.trail.findIndex((step) => sameLevels(step.levels, levels));
        this.go(earlier < 0 ? [...this.trail, {command, code, levels}]
            : this.trail.slice(0, earlier + 1));
    }

    /** @param {Box} box */
    open(box) {
        const command = `expand ${patternOf(this.boxes, box)} ${this.profile.graph}`;
        this.move(new Set([box]), this.boxes.level(box) + 1, command, `e${box.place}`);
    }

    /**
     * Selects the outermost and heaviest of what has become of a box.
     * @param {Box} box
     * @param {Boxes} before Its boxes.
     */
    selectHeir(box, before) {
        const parts = this.boxes.ofPlace.filter((_, place) => before.ofPlace[place] === box);
        this.selected = parts.reduce((a, b) => a.index < b.index ? a : b).place;
        this.folds.set(this.selected, false);
        this.refold();
    }

    /** @param {Box} box */
    expand(box) {
        if (!box.expandable) {
            this.select(box.place);
            return;
        }
        const before = this.boxes;
        this.open(box);
        this.selectHeir(box, before);
    }

    /**
     * @param {Box} box
     * @param {boolean} whole
     */
    shut(box, whole) {
        const level = this.boxes.level(box) - 1;
        if (level > 0) {
            const command = `collapse ${patternOf(this.boxes, box)} ${this.profile.graph}`;
            this.move(whole ? this.boxes.region(box) : new Set([box]), level,
                whole ? `${command} --whole` : command, `${whole ? "w" : "c"}${box.place}`);
        }
    }

    /**
     * @param {Box} box
     * @param {boolean} whole
     */
    collapse(box, whole) {
        this.shut(box, whole);
        this.selected = box.place;
        this.refold();
    }

    /** @param {number} level */
    setLevel(level) {
        const {box, boxes} = this;
        this.go([this.stepTo(level)]);
        this.folds.clear();
        this.selectHeir(box, boxes);
    }

    /**
     * Makes the moves of a trail, but for those with which the present one begins.
     * @param {string[]} codes
     */
    replay(codes) {
        const differing = this.trail.findIndex(({code}, at) => code !== codes[at]);
        const same = differing < 0 ? this.trail.length : differing;
        this.go(same > 0 ? this.trail.slice(0, same) : [this.first]);
        for (const code of codes.slice(same)) {
            const level = parseIndex(code.slice(1), this.prefixes.deepest + 1);
            const box = this.boxes.ofPlace[parseIndex(code.slice(1), this.levels.length)];
            if (code[0] === "l" && level > 0) {
                this.go([this.stepTo(level)]);
            } else if (code[0] === "e" && box) {
                this.open(box);
            } else if (/^[cw]/.test(code) && box) {
                this.shut(box, code[0] === "w");
            }
        }
    }

    /** @param {import("./profile.js").Weight} weight */
    weigh(weight) {
        this.weight = weight;
        this.knownFunctions = null;
        this.boxes = this.compact(this.levels);
    }

    /** @param {import("./profile.js").Weight} weight */
    setWeight(weight) {
        this.weigh(weight);
        this.refold();
    }

    /** @param {Box} box */
    isFolded(box) {
        const chosen = this.folds.get(box.place);
        return box.callees.length > 0 &&
            (chosen === undefined ? this.startsLightBranch(box) : chosen);
    }

    /** @param {Box} box */
    startsLightBranch(box) {
        const {boxes} = this, limit = LIGHT_SHARE * boxes.total;
        return boxes.all.length > MANY_BOXES && box.total < limit &&
            (box.caller || boxes).total >= limit;
    }

    /** @param {Box} box */
    toggleFold(box) {
        if (box.callees.length > 0) {
            this.folds.set(box.place, !this.isFolded(box));
        }
        this.selected = box.place;
        this.refold();
    }

    /** @param {number} place */
    select(place) {
        this.selected = place;
        if (this.shown.includes(this.box)) {
            this.notify();
        } else {
            this.refold();
        }
    }

    /**
     * Selects a place, and opens its box until the name that it shows will do.
     * @param {number} place
     * @param {(prefix: number) => boolean} suffices
     */
    reveal(place, suffices) {
        const whole = this.profile.places.prefix[place];
        this.selected = place;
        while (this.box.prefix !== whole && !suffices(this.box.prefix)) {
            this.open(this.box);
        }
        this.refold();
    }

    /**
     * The heaviest place of the function that is at this one.
     * @param {number} place
     */
    heaviestLike(place) {
        const prefix = this.profile.places.prefix[place];
        return this.functions.all.filter((box) => box.prefix === prefix)
            .reduce((a, b) => b.total > a.total ? b : a).place;
    }

    /** @param {string} query */
    find(query) {
        this.search = new Search(this.profile, query);
        this.notify();
    }
}

/**
 * @param {Uint8Array} a
 * @param {Uint8Array} b
 */
function sameLevels(a, b) {
    return a.every((level, place) => level === b[place]);
}
