// The graphsh commands that do what the user has done.

const MAX_NAME_LENGTH = 80;

/**
 * A pattern for this box alone. Its number decides, so whatever in its name could mean something to
 * graphsh, or to a shell that quotes with ", gives way to a wildcard.
 * @param {import("./compaction.js").Boxes} boxes
 * @param {import("./compaction.js").Box} box
 */
export function patternOf(boxes, box) {
    const {name} = boxes.prefixes.list[box.prefix];
    const start = name.length > MAX_NAME_LENGTH ? `${name.slice(0, MAX_NAME_LENGTH)}*` : name;
    const plain = start.replace(/^[/-]/, "*").replace(/[^\w.:/-]+/g, "*");
    return `${plain}'t${boxes.places.thread[box.place]}-${boxes.id(box)}`;
}

/** @param {import("./explorer.js").Explorer} explorer */
export function scriptOf(explorer) {
    const {graph} = explorer.profile;
    const lines = explorer.trail.map((step) => step.command);
    return [`# In graphsh, with ${graph} as it was when this page was rendered:`,
        ...lines.filter(Boolean), `tree ${graph} --by ${explorer.weight.name}`, ""].join("\n");
}
