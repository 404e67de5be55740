// Puts the page together.
import {treeCommands} from "./commands.js";
import {Diagram} from "./diagram.js";
import {byId, element, setLines} from "./dom.js";
import {Explorer} from "./explorer.js";
import {FlamePane} from "./flame.js";
import {counted, describe, describeCall, visible} from "./format.js";
import {FunctionsPane} from "./functions.js";
import {RequestsPane} from "./requests.js";
import {setUpSearch} from "./search_field.js";
import {TablePane} from "./table.js";
import {Tabs} from "./tabs.js";
import {setUpToolbar} from "./toolbar.js";
import {TreePane} from "./tree.js";
import {ViewState} from "./view_state.js";

/** @param {string} title */
function setTitle(title) {
    document.title = byId("title").textContent = visible(title || "Heddle");
}

class Page {
    /**
     * @param {import("./profile.js").View} view
     * @param {import("./profile.js").Profile} profile
     */
    constructor(view, profile) {
        const explorer = this.explorer = new Explorer(profile), state = new ViewState(explorer);
        this.flame = new FlamePane(byId("flame"), explorer,
            /** @type {HTMLInputElement} */ (byId("as-compacted")));
        this.table = new TablePane(byId("table"), explorer);
        /** @type {{place: number, lines: string[]} | null} The step that led to the selection. */
        this.visited = null;
        /** @type {RequestsPane | null} */
        this.requests = null;
        state.keep(explorer.settings);
        const tabs = this.tabs = new Tabs(this.makeTabs(view, state), explorer);
        state.keep({tab: {get: () => tabs.name, set: (name) => tabs.turnTo(name)}});
        setUpToolbar(explorer, tabs, state);
        setUpSearch(explorer, tabs, state, (place) => {
            if (tabs.name === "flame") {
                this.flame.makeRoomFor(place);
            }
        });
        explorer.listeners.push(() => this.showDetails());
        tabs.turnTo(profile.first_tab);
        document.body.addEventListener("focusin", () => this.showDetails());
        state.start();
    }

    /**
     * @param {import("./profile.js").View} view
     * @param {ViewState} state
     */
    makeTabs(view, state) {
        const {explorer, flame} = this, {graph} = explorer.profile;
        const tree = new TreePane(byId("tree"), explorer);
        const functions = new FunctionsPane(byId("functions"), explorer);
        const commands = () => treeCommands(explorer);
        /** @type {Map<string, import("./tabs.js").Tab>} */
        const tabs = new Map();
        tabs.set("tree", {key: "t", focus: "tree", picture: tree, zoom: tree, commands});
        tabs.set("flame", {key: "f", focus: "flame", picture: flame, commands});
        tabs.set("functions", {key: "p", focus: "functions", picture: functions,
            commands: () => [`top ${graph} --by ${explorer.weight.name}`]});
        state.keep({...flame.settings, sort: {get: () => functions.order, set: (text) => {
            functions.order = text;
        }}});
        if (view.svg) {
            const diagram = this.makeDiagram("diagram");
            diagram.show(view);
            tabs.set("diagram",
                {key: "s", focus: "diagram", picture: diagram, diagram, zoom: diagram, commands});
        }
        if (view.requests && view.views) {
            const diagram = this.makeDiagram("sequence");
            const pane = new RequestsPane(view.requests, view.views, diagram, explorer);
            this.requests = pane;
            state.keep(pane.settings);
            tabs.set("requests", {key: "r", focus: "drawn", picture: pane, diagram, zoom: diagram,
                commands: () => [`follow ${pane.request.id} Request`,
                    `critical ${pane.request.id}`]});
        }
        return tabs;
    }

    /** @param {string} id */
    makeDiagram(id) {
        const {explorer} = this;
        /** @type {Diagram} */
        const diagram = new Diagram(byId(id), ({lines, box}, place) => {
            const isStep = diagram.view.layout === "sequence";
            this.visited = isStep ? {place, lines} : null;
            this.tabs.turnTo("tree");
            explorer.reveal(isStep || !box || box.thread_ids ? place : explorer.heaviestLike(place),
                () => false);
        });
        return diagram;
    }

    showDetails() {
        const {explorer, flame, visited, requests} = this, {profile} = explorer;
        const {boxes, selection} = document.activeElement === flame.node ? flame : this.table;
        const {diagram} = this.tabs.current;
        let lines = describe(boxes, selection, explorer.weight, profile.locks);
        if (diagram) {
            lines = diagram.current ? diagram.current.lines : [];
        } else if (visited && visited.place === explorer.selected) {
            lines = describeCall(visited.lines, selection, lines);
        }
        setLines(byId("details"), lines);
        setTitle(requests && this.tabs.name === "requests" ? requests.title : profile.title);
        byId("count").textContent = `${counted(profile.places.first.length, "call path")}, ` +
            `in ${counted(explorer.shown.length, "row")}`;
    }
}

function start() {
    /** @type {import("./profile.js").View} */
    const view = JSON.parse(byId("view").textContent || "");
    const {profile} = view;
    setTitle((profile || view).title || "");
    byId("show-diagram").textContent = view.layout === "sequence" ? "Sequence" : "Diagram";
    byId("notes").append(...(profile ? profile.notes : []).map((note) => element("p", "", note)));
    if (profile && profile.places.first.length > 0) {
        new Page(view, profile);
        return;
    }
    document.body.classList.add("still");
    document.body.dataset.tab = "diagram";
    byId("diagram").hidden = false;
    byId("diagram").focus();
    if (view.svg) {
        new Diagram(byId("diagram"), () => {}).show(view);
    }
}

start();
