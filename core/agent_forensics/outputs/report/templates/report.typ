// Draws the report's JSON. Its strings are only ever shown, never evaluated as markup.
#let report = json(bytes(sys.inputs.report))
#let front = report.front

#let ink = rgb("#1c2430")
#let quiet = rgb("#5d6877")
#let rule = rgb("#dde2e8")
#let panel = rgb("#f4f6f8")
#let tones = (
  bad: rgb("#b42318"), warn: rgb("#9a5b00"), good: rgb("#16713f"), info: rgb("#2159a8"), quiet: quiet,
)
#let tone(name, otherwise) = tones.at(name, default: otherwise)
#let wash(colour) = colour.lighten(93%)
#let sans = ("Noto Sans", "Segoe UI", "Helvetica Neue", "Liberation Sans", "Arial", "DejaVu Sans")
#let mono = text.with(font: "DejaVu Sans Mono", size: 7.6pt)

// Typst breaks lines only between words, so a long run gets invisible places to break.
#let unbroken = regex("[\p{Latin}\p{Greek}\p{Cyrillic}!-~]{" + "24,}")
#let wrapped(value, longest: 0) = value.replace(unbroken, run => {
  if run.text.len() <= longest { run.text } else { run.text.clusters().chunks(6).map(array.join).join("\u{200B}") }
})
#let badge(label, colour) = box(
  fill: colour, radius: 1.5pt, inset: (x: 0.4em), outset: (y: 0.25em),
  text(white, 0.8em, weight: "bold", tracking: 0.04em, label),
)
#let led(part) = { if part.lead != "" { strong(wrapped(part.lead)); " " }; wrapped(part.text) }
#let callout(colour, body) = block(width: 100%, fill: wash(colour), stroke: (left: 3pt + colour), inset: 10pt, body)

#let draw-cell(cell, row-tone) = {
  let colour = tone(cell.tone, ink)
  if cell.bar != none {
    let (start, length) = cell.bar
    let bar = rect(width: length * 97% + 3%, height: 5pt, fill: tone(cell.tone, rgb("#7d94b5")))
    return place(dx: start * 97%, bar)
  }
  let body = if cell.flag == "" { led(cell) } else [#badge(cell.flag, tone(row-tone, ink)) #led(cell)]
  if cell.tone != "" { body = text(colour, weight: if cell.tone == "quiet" { 400 } else { 600 }, body) }
  if cell.depth > 0 { pad(left: cell.depth * 0.8em, body) } else { body }
}

#let draw-table(part) = {
  set text(7.8pt, number-width: "tabular")
  let columns = part.columns
  let whole = part.rows.filter(row => row.cells.len() == columns.len())
  let width(at, column) = {
    let longest = whole.fold(0, (most, row) => calc.max(most, row.cells.at(at).text.len()))
    if column.kind == "text" { 1fr } else if column.kind == "bar" { 62pt } else {
      calc.max(calc.min(longest, 19) * 0.57em, column.title.len() * 0.56em) + if columns.at(0).kind == "text" { 18pt } else { 9pt }
    }
  }
  table(
    columns: columns.enumerate().map(pair => width(..pair)),
    align: columns.map(column => if column.kind == "number" { right } else { left }),
    stroke: (_, _) => (bottom: 0.5pt + rule),
    inset: (x: 3.5pt, y: 4.2pt),
    table.header(..columns.map(column => text(quiet, weight: 600, column.title))),
    ..for row in part.rows {
      if row.cells.len() < columns.len() {
        (table.cell(colspan: columns.len(), align: center, fill: panel, text(quiet, row.cells.at(0).text)),)
      } else {
        let fill = if row.tone != "" { wash(tones.at(row.tone)) }
        row.cells.map(cell => table.cell(breakable: false, fill: fill, draw-cell(cell, row.tone)))
      }
    },
  )
}

#let draw-diff(part) = {
  let colour(line) = ("+": tones.good, "-": tones.bad).at(line.sign, default: none)
  mono(grid(
    columns: (14pt, 1fr), inset: (x: 4pt, y: 3.2pt),
    fill: (_, y) => if colour(part.lines.at(y)) == none { panel } else { wash(colour(part.lines.at(y))) },
    ..for line in part.lines {
      (line.sign, for words in line.words {
        let shown = wrapped(words.text.replace("\t", "    "), longest: 80)
        if line.sign == "…" { shown = text(tones.info, shown) }
        if words.changed { highlight(fill: colour(line).lighten(76%), shown) } else { shown }
      })
    },
  ))
}

#let draw(part, in-card: false) = {
  let kind = part.block
  if kind == "paragraph" {
    if part.tone == "bad" { callout(tones.bad, led(part)) }
    else if part.tone == "quiet" { block(sticky: in-card, text(quiet, 8.2pt, led(part))) }
    else { block(sticky: part.text == "", led(part)) }
  } else if kind == "entries" {
    grid(columns: (66pt, 1fr), column-gutter: 4pt, row-gutter: 0.8em, ..for entry in part.entries {
      let body = { if entry.lead != "" { strong(wrapped(entry.lead)); " " }; wrapped(entry.text, longest: 70) }
      (
        text(tone(entry.tone, quiet), weight: 600, wrapped(entry.name)),
        if entry.tone == "quiet" { text(quiet, body) } else { body },
      )
    })
  } else if kind == "actions" {
    enum(spacing: 0.8em, ..part.items.map(led))
  } else if kind == "code" {
    block(sticky: true, below: 4pt, text(quiet, 8.2pt, part.caption))
    let shown = wrapped(part.text.replace("\t", "    "), longest: 90)
    block(width: 100%, above: 0pt, fill: panel, inset: 6pt, mono(shown))
  } else if kind == "quote" {
    let colour = tone(part.tone, quiet)
    block(width: 100%, fill: wash(colour), radius: 2pt, inset: 7pt, {
      block(sticky: true, below: 6pt, text(colour, 8pt, weight: 600, wrapped(part.caption)))
      wrapped(part.text.replace("\t", "    "), longest: 70)
    })
  } else if kind == "diff" {
    draw-diff(part)
  } else if kind == "table" {
    draw-table(part)
  } else {
    let colour = tone(part.tone, rule)
    block(width: 100%, above: 13pt, stroke: (left: 2pt + colour), inset: (left: 9pt, y: 2pt), breakable: part.badge == "", {
      block(sticky: true, { if part.badge != "" { badge(part.badge, colour); h(0.5em) }; strong(wrapped(part.title)) })
      set text(8.7pt)
      part.blocks.map(draw.with(in-card: true)).join()
    })
  }
}

#set document(title: front.label + ": " + front.title)
#set text(ink, 9.2pt, font: sans, lang: "en", ligatures: false)
#set par(leading: 0.6em, spacing: 0.95em)
#set page(margin: (x: 17mm, top: 17mm, bottom: 19mm), footer: context text(quiet, 7.5pt, {
  front.footer; h(1fr); counter(page).display("1 / 1", both: true)
}))
#show heading: it => block(
  width: 100%, above: 19pt, below: 9pt, inset: (bottom: 5pt), stroke: (bottom: 0.5pt + rule), sticky: true,
  text(11.5pt, it.body),
)

#text(quiet, 8pt, tracking: 0.09em, upper(front.label))
#block(above: 9pt, below: 15pt, text(16pt, weight: "bold", wrapped(front.title, longest: 36)))
#callout(tones.at(front.tone), text(10.5pt, grid(
  columns: (auto, 1fr), gutter: 9pt, badge(front.verdict, tones.at(front.tone)), wrapped(front.summary, longest: 60),
)))
#par(leading: 9pt, front.facts.map(fact => box(stack(
  spacing: 5pt, text(quiet, 7.5pt, fact.name), text(8.6pt, wrapped(fact.text)),
))).join(h(15pt, weak: true)))

#for section in report.sections {
  heading(section.title)
  section.blocks.map(draw).join()
}
