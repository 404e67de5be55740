// Puts the page together.
import {Diagram} from "./diagram.js";
import {byId, element, hideTip, onKeys, setLines, withAttributes} from "./dom.js";
import {Explorer} from "./explorer.js";
import {FlamePane} from "./flame.js";
import {counted, describe, visible} from "./format.js";
import {TablePane} from "./table.js";
import {setUpToolbar} from "./toolbar.js";
import {TreePane} from "./tree.js";

/** By the ids of their panes. */
const TAB_KEYS = {tree: "t", flame: "f", diagram: "s"};

/** @param {string} name */
function showTab(name) {
    document.body.dataset.tab = name;
    for (const tab of Object.keys(TAB_KEYS)) {
        byId(tab).hidden = tab !== name;
        withAttributes(byId(`show-${tab}`), {"aria-pressed": tab === name});
    }
    hideTip();
    byId(name).focus();
}

/**
 * @param {import("./profile.js").View} view
 * @param {import("./profile.js").Profile} profile
 */
function explore(view, profile) {
    const explorer = new Explorer(profile);
    const tree = new TreePane(byId("tree"), explorer);
    const flame = new FlamePane(byId("flame"), explorer,
        /** @type {HTMLInputElement} */ (byId("as-compacted")));
    const table = new TablePane(byId("table"), explorer);
    const showDetails = () => {
        const {boxes, selection} = document.activeElement === flame.node ? flame : table;
        setLines(byId("details"),
            byId("diagram").hidden ? describe(boxes, selection, explorer.weight) : []);
        byId("count").textContent = `${counted(profile.places.first.length, "call path")}, ` +
            `in ${counted(explorer.shown.length, "row")}`;
    };
    explorer.listeners.push(showDetails);
    document.body.addEventListener("focusin", showDetails);
    setUpToolbar(explorer, () => showTab(document.body.dataset.tab || "tree"));

    for (const [name, key] of Object.entries(TAB_KEYS)) {
        const isThere = name !== "diagram" || Boolean(view.svg);
        byId(`show-${name}`).hidden = !isThere;
        byId(`show-${name}`).addEventListener("click", () => showTab(name));
        onKeys(document.body, isThere ? {[key]: () => showTab(name)} : {});
    }
    byId("show-table").addEventListener("change", () => document.body.classList.toggle("no-table"));
    byId("zoom-out").addEventListener("click", () => tree.zoomBy(-1));
    byId("zoom-in").addEventListener("click", () => tree.zoomBy(1));
    byId("unzoom").addEventListener("click", () => flame.zoomTo(null));
    if (view.svg) {
        const diagram = new Diagram(byId("diagram"), view, (place) => {
            showTab("tree");
            explorer.reveal(place, () => false);
        });
        explorer.listeners.push(() =>
            diagram.mark((place) => explorer.search.matches[profile.places.prefix[place]]));
    }
    showTab(view.svg && profile.diagram_first ? "diagram" : "tree");
    explorer.notify();
}

function start() {
    /** @type {import("./profile.js").View} */
    const view = JSON.parse(byId("view").textContent || "");
    const {profile} = view;
    document.title = byId("title").textContent = visible((profile || view).title || "Heddle");
    byId("show-diagram").textContent = view.layout === "sequence" ? "Sequence" : "Diagram";
    byId("notes").append(...(profile ? profile.notes : []).map((note) => element("p", "", note)));
    if (profile && profile.places.first.length > 0) {
        explore(view, profile);
        return;
    }
    document.body.classList.add("still");
    showTab("diagram");
    if (view.svg) {
        new Diagram(byId("diagram"), view, () => {});
    }
}

start();
