// The plan's text area, and marks under the part that a problem points at.

const TOKEN = /"(?:[^"\\]|\\.)*"|[{}[\]]|[^\s{}[\],:"]+/g;
const CHARACTER = /\\u[dD][89abAB]..\\u....|\\u....|\\.|[^]/gu;

// Where the value at a JSON Pointer lies in valid JSON text, or the nearest one that holds it.
function locate(text, pointer) {
  const tokens = [...text.matchAll(TOKEN)];
  const after = (at) => {
    let depth = 0;
    do depth += "{[".includes(tokens[at][0]) - "]}".includes(tokens[at][0]);
    while (++at < tokens.length && depth > 0);
    return at;
  };
  const child = (parent, key) => {
    const isObject = tokens[parent][0] === "{";
    if (!isObject && tokens[parent][0] !== "[") return undefined;
    for (let at = parent + 1, index = 0; !"]}".includes(tokens[at][0]); at = after(at), index++)
      if ((isObject ? JSON.parse(tokens[at++][0]) : String(index)) === key) return at;
    return undefined;
  };
  let at = 0;
  for (const part of pointer.split("/").slice(1)) {
    const found = child(at, part.replaceAll("~1", "/").replaceAll("~0", "~"));
    if (found === undefined) break;
    at = found;
  }
  const last = tokens[after(at) - 1];
  return [tokens[at].index, last.index + last[0].length];
}

function faultOf(text, { pointer, position, line, column }) {
  if (line > 0) {
    const lines = text.split("\n");
    const before = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    const start = before + [...(lines[line - 1] ?? "")].slice(0, Math.max(column - 1, 0)).join("").length;
    return [start, start + 1];
  }
  if (!pointer) return null;
  const [start, end] = locate(text, pointer);
  if (!position || text[start] !== '"') return [start, end];
  const inside = text.slice(start + 1, end - 1);
  const offset = [...inside.matchAll(CHARACTER)][position - 1]?.index ?? inside.length;
  const word = /^[\p{L}\p{N}_$]+/u.exec(inside.slice(offset))?.[0].length ?? 1;
  return [start + 1 + offset, start + 1 + offset + word];
}

export class Editor {
  constructor(area, marks) {
    this.area = area;
    this.marks = marks;
    area.addEventListener("input", () => this.mark({}));
  }

  get text() {
    return this.area.value;
  }

  set text(text) {
    this.area.value = text;
    this.mark({});
  }

  mark(problem) {
    const text = `${this.text}\n`;
    const fault = faultOf(text, problem);
    if (!fault) return this.marks.replaceChildren(text);
    const mark = document.createElement("mark");
    mark.append(text.slice(...fault));
    this.marks.replaceChildren(text.slice(0, fault[0]), mark, text.slice(fault[1]));
    mark.scrollIntoView({ block: "nearest" });
  }
}
