// The search field. It counts and visits the matches of the picture that is in sight.
import {byId, onKeys} from "./dom.js";
import {counted, percent} from "./format.js";

/**
 * @param {import("./explorer.js").Explorer} explorer
 * @returns {string} Empty if nothing matches.
 */
function describeMatches({search, functions}) {
    const weight = search.outermost(functions).reduce((sum, box) => sum + box.total, 0);
    return [
        search.functions && `${counted(search.functions, "function")}, ` +
            percent(weight / (functions.total || 1)),
        search.locks && counted(search.locks, "lock"),
    ].filter(Boolean).join("; ");
}

/**
 * @param {import("./explorer.js").Explorer} explorer
 * @param {import("./tabs.js").Tabs} tabs
 * @param {import("./view_state.js").ViewState} state
 * @param {(place: number) => void} onVisit
 */
export function setUpSearch(explorer, tabs, state, onVisit) {
    const field = /** @type {HTMLInputElement} */ (byId("search"));
    let stop = -1;
    const find = (/** @type {string} */ query) => {
        stop = -1;
        explorer.find(field.value = query);
    };
    const advance = (/** @type {number} */ by) => {
        const {search} = explorer, {diagram} = tabs.current;
        const stops = diagram ? [] : search.stops(explorer.functions);
        if (diagram) {
            diagram.step(diagram.hits, by);
        } else if (stops.length > 0) {
            stop = (Math.max(stop + by, -1) + stops.length) % stops.length;
            onVisit(stops[stop].place);
            explorer.reveal(stops[stop].place, (prefix) => search.matches[prefix]);
        }
    };
    const summary = () => {
        const {diagram} = tabs.current, inTree = describeMatches(explorer);
        if (diagram && diagram.hits.length > 0) {
            return `${diagram.hits.length} in this diagram`;
        }
        if (!inTree) {
            return "no match";
        }
        if (diagram) {
            return `none in this diagram; the tree has ${inTree}`;
        }
        return inTree + (stop < 0 ? ""
            : ` · ${stop + 1} of ${explorer.search.stops(explorer.functions).length}`);
    };
    field.addEventListener("input", () => {
        stop = -1;
        explorer.find(field.value);
    });
    explorer.listeners.push(() => {
        const {diagram} = tabs.current;
        if (diagram) {
            diagram.mark(explorer.search.text);
        }
        byId("found").textContent = explorer.search.isOn ? summary() : "";
    });
    state.keep({search: {get: () => field.value, set: find, steps: "run"}});
    onKeys(field, {
        "Enter": (event) => {
            tabs.focus();
            advance(event.shiftKey ? -1 : 1);
        },
        "ArrowDown": () => tabs.focus(),
        "Escape": () => {
            find("");
            tabs.focus();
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
