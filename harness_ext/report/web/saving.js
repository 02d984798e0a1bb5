// Saving a table or a figure, so that it stands alone.
"use strict";

// What a saved file must say besides its caption: the table, the menus' choices and the source.
function contextOf(caption) {
  const {board, choices} = scene;
  const about = choices.filter(choice => !caption.includes(choice.text));
  const remarks = board ? choices.flatMap(choice => scoreOf(board, choice.name)?.remarks ?? []) : [];
  return {
    caption,
    lines: nodes([board && !caption.includes(board.name) && board.name, about.map(({title, text}) => `${title}: ${text}`), remarks.length > 0 && `This model: ${remarks.join("; ")}`, board?.remarks]),
    source: nodes([`Source: ${[site.title, site.link].filter(Boolean).join(", ")}, edition ${document.body.dataset.edition}.`, board?.credit]),
    file: nodes([board?.id, slug(caption).slice(0, 50), choices.map(choice => slug(choice.name).slice(-40))]).join("_").slice(0, 200),
  };
}

function download(name, href) {
  element("a", {href, download: name}).click();
}

const oneLine = text => String(text).replace(/[\s\p{Cc}]+/gu, " ").trim();

const TABLE_FORMATS = {
  CSV({caption, header, values, notes}) {
    // The apostrophe keeps a spreadsheet from running a name as a formula.
    const cell = value => typeof value === "string" ? `"${value.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"` : value ?? "";
    const rows = [[...header.values, "Table", "Notes"], ...values.map((row, place) => [...row, caption, place ? "" : notes.join(" ")])];
    return ["csv", `\ufeff${rows.map(row => row.map(cell).join(",")).join("\r\n")}\r\n`];
  },
  Markdown({caption, header, texts, notes}) {
    const escaped = text => oneLine(text).replace(/[\\`*_[\]<>|&~$!{}@#]|:(?=\/\/)|(?<=www)\./g, found => `&#${found.charCodeAt(0)};`);
    const rows = [header.texts.map(escaped), header.texts.map(() => "---"), ...texts.map(row => row.map(escaped))];
    return ["md", [`## ${escaped(caption)}\n`, ...rows.map(row => `| ${row.join(" | ")} |`), "", ...notes.map(text => `- ${escaped(text)}`), ""].join("\n")];
  },
  LaTeX({caption, header, texts, notes, isText}) {
    const commands = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless", ">": "textgreater", "|": "textbar", "→": "textrightarrow", "−": "textminus"};
    const escaped = text => oneLine(text).replace(/[\\~^<>|→−&%$#_{}]/g, found => commands[found] ? `\\${commands[found]}{}` : `\\${found}`);
    const row = cells => `{}${cells.map(escaped).join(" & ")} \\\\`, lines = [];
    for (let start = 0; start < texts.length; start += 30) {
      lines.push(
        `\\begin{table}[!htbp]\\centering\n\\caption{${escaped(caption)}${start ? ", continued" : ""}}\\smallskip`,
        "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%",
        `\\begin{tabular}{${isText.map(is => is ? "l" : "r").join("")}}\\toprule\n${row(header.texts)}\\midrule`,
        ...texts.slice(start, start + 30).map(row),
        "\\bottomrule\\end{tabular}}\n\\end{table}",
      );
    }
    const needs = "% Needs \\usepackage{booktabs,graphicx}. For names in other scripts, use XeLaTeX or LuaLaTeX.";
    return ["tex", [needs, ...lines, `{\\footnotesize\\noindent ${escaped(notes.join(" "))}\\par}`, ""].join("\n")];
  },
};

// Buttons that save whatever `sheet` gives at the time: the rows in the reader's order.
function tableSavers(context, sheet, notes) {
  const caption = [context.caption, ...context.lines].filter(Boolean).map(line => line.replace(/\.$/, "")).join(". ");
  return savers(Object.keys(TABLE_FORMATS), format => {
    const [ending, text] = TABLE_FORMATS[format]({...sheet(), caption, notes: [...notes, ...context.source]});
    download(`${context.file}.${ending}`, URL.createObjectURL(new Blob([text])));
  });
}

const savers = (formats, save) => element("div", {className: "savers"}, formats.map(format => button(`Save ${format}`, () => save(format))));
