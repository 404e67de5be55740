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
export function treeCommands({profile, trail, weight}) {
    return [...trail.map((step) => step.command).filter(Boolean),
        `tree ${profile.graph} --by ${weight.name}`];
}

/**
 * @param {import("./profile.js").Profile} profile
 * @param {string[]} commands Those of the view.
 */
export function scriptOf({setup}, commands) {
    return `# In a new graphsh, on the same input:\n${setup}${commands.join("\n")}\n`;
}
