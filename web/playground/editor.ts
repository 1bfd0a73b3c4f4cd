// The code editor, on CodeMirror.

import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import {
  bracketMatching,
  HighlightStyle,
  indentOnInput,
  StreamLanguage,
  syntaxHighlighting,
} from "@codemirror/language";
import { lua } from "@codemirror/legacy-modes/mode/lua";
import { type Diagnostic, lintGutter, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Extension } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const colours = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--keyword)" },
  { tag: tags.string, color: "var(--string)" },
  { tag: tags.number, color: "var(--accent)" },
  { tag: tags.standard(tags.variableName), color: "var(--builtin)" },
  { tag: tags.comment, color: "var(--faint)", fontStyle: "italic" },
]);

const theme = EditorView.theme(
  {
    "&": { height: "100%" },
    ".cm-scroller": { font: "var(--code)" },
    ".cm-content": { padding: "12px 0" },
    ".cm-gutters": { background: "var(--panel)", color: "var(--faint)", border: "none" },
    ".cm-activeLine": { background: "#ffffff08" },
  },
  { dark: true },
);

export class Editor {
  readonly #view: EditorView;
  readonly #extensions: Extension;

  constructor(parent: HTMLElement, onEdit: () => void) {
    this.#extensions = [
      lintGutter(),
      lineNumbers(),
      history(),
      indentOnInput(),
      bracketMatching(),
      closeBrackets(),
      highlightActiveLine(),
      StreamLanguage.define(lua),
      syntaxHighlighting(colours),
      theme,
      // Tab is left to move the focus, and Mod-Enter to the page.
      keymap.of([{ key: "Mod-Enter", run: () => true }, ...closeBracketsKeymap]),
      keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap]),
      EditorView.contentAttributes.of({ "aria-label": "Lua source" }),
      EditorView.updateListener.of((update) => update.docChanged && onEdit()),
    ];
    this.#view = new EditorView({ parent, extensions: this.#extensions });
  }

  get source(): string {
    return this.#view.state.doc.toString();
  }

  /** Shows another script. That is no edit, and cannot be undone into this one. */
  set source(doc: string) {
    this.#view.setState(EditorState.create({ doc, extensions: this.#extensions }));
    this.#view.dispatch({ scrollIntoView: true });
  }

  markError(message: string, line: number): void {
    const { doc } = this.#view.state;
    const { from, to, text } = doc.line(Math.max(1, Math.min(line, doc.lines)));
    this.#show([{ from: to - text.trimStart().length, to, severity: "error", message }]);
    if (!this.#view.hasFocus) this.#view.dispatch({ effects: EditorView.scrollIntoView(from) });
  }

  clearError(): void {
    this.#show([]);
  }

  #show(diagnostics: Diagnostic[]): void {
    this.#view.dispatch(setDiagnostics(this.#view.state, diagnostics));
  }
}
