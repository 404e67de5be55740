// The data that graphsh put in the page, and what follows from it alone.

/**
 * @typedef {object} Prefix The first parts of a function's path.
 * @property {number} outer A lower index, or NONE.
 * @property {string} name
 * @property {string} brief
 * @property {string} module
 * @property {string} [marks] What to know before trusting a function's name.
 * @property {string} [origin] Lines on where that name comes from.
 *
 * @typedef {object} Places Call paths. Each column has a caller before its callees.
 * @property {number[]} caller
 * @property {number[]} prefix The function's whole path.
 * @property {number[]} level
 * @property {number[]} first The lowest invocation.
 * @property {number[]} thread That invocation's.
 * @property {number[]} invocations
 * @property {number[]} edge What lies on the way from the caller; see EDGE_.
 *
 * @typedef {object} Weight
 * @property {string} name As --by has it.
 * @property {string} title
 * @property {string} unit
 * @property {number[]} self By place.
 *
 * @typedef {{name: string, places: number[]}} Lock
 *
 * @typedef {object} Profile
 * @property {string} title
 * @property {string} graph The variable, spelt as a word of a command.
 * @property {boolean} compacted
 * @property {string} first_tab
 * @property {string} setup The commands that made the graph, a line each.
 * @property {Lock[]} locks
 * @property {string[]} notes
 * @property {Prefix[]} prefixes
 * @property {Places} places
 * @property {Weight[]} weights The first is shown first.
 *
 * @typedef {object} Operation Of one program. All times are in nanoseconds.
 * @property {string | null} name
 * @property {string} program
 * @property {number} count
 * @property {number} p50
 * @property {number} p99
 * @property {number} max
 * @property {string} bounds Empty, or words such as "at least " for its latencies.
 * @property {[number, number][]} cells As in Plot.
 *
 * @typedef {object} Plot
 * @property {number} columns Of equal parts of `span`.
 * @property {number} rows Of equal ratios, from `quickest` up to `slowest`.
 * @property {number} span From the first arrival to just past the last.
 * @property {number} quickest
 * @property {number} slowest
 * @property {[number, number][]} cells Row × columns + column, and the number of requests there.
 *
 * @typedef {object} PathRow Of the critical path. If it has several steps, only its times are set.
 * @property {number} steps
 * @property {number} duration
 * @property {number} recorder
 * @property {string} [state]
 * @property {string} [program]
 * @property {number} [thread]
 * @property {string} [detail]
 * @property {number} [invocation]
 *
 * @typedef {object} DrawnRequest
 * @property {number} id
 * @property {number} operation An index.
 * @property {string | null} name Its operation's.
 * @property {string} program
 * @property {string} reason Why it was chosen.
 * @property {number} start From the first arrival.
 * @property {number} latency
 * @property {string} bounds
 * @property {string} caveats
 * @property {PathRow[]} path
 *
 * @typedef {object} Requests
 * @property {number} count
 * @property {number} operation_count
 * @property {Operation[]} operations The commonest.
 * @property {Plot} plot
 * @property {DrawnRequest[]} drawn The first is shown first.
 *
 * @typedef {{label: string, place?: number, invocation?: number, thread_ids?: number[]}} ViewBox
 *
 * @typedef {object} View
 * @property {string} [title]
 * @property {string} [layout]
 * @property {ViewBox[]} boxes
 * @property {string} [svg] The boxes as Graphviz drew them.
 * @property {Profile} [profile]
 * @property {Requests} [requests]
 * @property {View[]} [views] The sequence of each drawn request.
 */

export const NONE = -1;
export const EDGE_HIDDEN = 1, EDGE_LINK = 2, EDGE_INFERRED = 4;

const HUES = [212, 32, 145, 275, 352, 180, 55, 315, 100, 245];
const HUE_SPREAD = 22;

/** The tree of prefixes. */
export class Prefixes {
    /** @param {Prefix[]} list */
    constructor(list) {
        this.list = list;
        this.level = new Uint8Array(list.length);
        this.hue = new Float32Array(list.length);
        this.deepest = 1;
        list.forEach(({outer}, id) => {
            this.level[id] = outer === NONE ? 1 : this.level[outer] + 1;
            this.deepest = Math.max(this.deepest, this.level[id]);
        });
        this.chooseHues();
    }

    /** The outermost parts that differ get hues far apart, and what lies in them gets near ones. */
    chooseHues() {
        const counts = new Uint32Array(this.deepest + 1);
        this.level.forEach((level) => counts[level]++);
        const parting = Math.max(counts.findIndex((count) => count > 1), 1);
        let used = 0;
        this.list.forEach(({outer}, id) => {
            const depth = this.level[id] - parting;
            const scatter = (id * 0.618034) % 1 - 0.5;
            if (depth > 0) {
                this.hue[id] = this.hue[outer] + scatter * HUE_SPREAD / depth;
            } else {
                this.hue[id] = HUES[used % HUES.length] + 13 * Math.floor(used / HUES.length);
                used += Number(depth === 0);
            }
        });
    }

    /**
     * The first `level` parts of a prefix, or all of it if it has no more.
     * @param {number} id
     * @param {number} level
     */
    cut(id, level) {
        while (this.level[id] > level) {
            id = this.list[id].outer;
        }
        return id;
    }

    /**
     * What a prefix adds to the one outside it: "read" for net::Sock::read.
     * @param {number} id
     */
    lastPart(id) {
        const {outer, brief} = this.list[id];
        const start = outer === NONE ? "" : this.list[outer].brief;
        const rest = brief.startsWith(start) ? brief.slice(start.length) : brief;
        return /^(::|[./])./.test(rest) ? rest.replace(/^(:+|[./])/, "") : brief;
    }
}
