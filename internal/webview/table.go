package webview

import (
	"bytes"
	"slices"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// tables finds GitHub's pipe tables. goldmark's own are in a package whose
// regular expressions would add 0.4 ms to the start of every command.
type tables struct{}

var kindTablePart = ast.NewNodeKind("TablePart")

// tablePart is a table, a row or a cell.
type tablePart struct {
	ast.BaseBlock
	tag string
}

func (*tablePart) Kind() ast.NodeKind              { return kindTablePart }
func (p *tablePart) Dump(source []byte, level int) { ast.DumpHelper(p, source, level, nil, nil) }

func (tables) Transform(paragraph *ast.Paragraph, reader text.Reader, _ parser.Context) {
	source, lines := reader.Source(), paragraph.Lines()
	noDashes := func(cell text.Segment) bool {
		dashes := bytes.Trim(cell.Value(source), ":")
		return len(dashes) == 0 || len(bytes.Trim(dashes, "-")) > 0
	}
	for i := 1; i < lines.Len(); i++ {
		head, rule := cellsOf(lines.At(i-1), source), cellsOf(lines.At(i), source)
		if len(rule) == 0 || len(rule) != len(head) || slices.ContainsFunc(rule, noDashes) {
			continue
		}
		table := &tablePart{tag: "table"}
		table.AppendChild(table, rowOf("th", head))
		for _, line := range lines.Sliced(i+1, lines.Len()) {
			table.AppendChild(table, rowOf("td", cellsOf(line, source)))
		}
		parent := paragraph.Parent()
		parent.InsertAfter(parent, paragraph, table)
		if lines.SetSliced(0, i-1); lines.Len() == 0 {
			parent.RemoveChild(parent, paragraph)
		}
		return
	}
}

func rowOf(tag string, cells []text.Segment) ast.Node {
	row := &tablePart{tag: "tr"}
	for _, content := range cells {
		cell := &tablePart{tag: tag}
		cell.Lines().Append(content)
		row.AppendChild(row, cell)
	}
	return row
}

// cellsOf cuts a line at each pipe that is not escaped. Pipes at its ends are optional.
func cellsOf(line text.Segment, source []byte) (cells []text.Segment) {
	trimmed := func(from, to int) text.Segment {
		segment := text.NewSegment(from, to)
		segment = segment.TrimLeftSpace(source)
		return segment.TrimRightSpace(source)
	}
	line = trimmed(line.Start, line.Stop)
	from := line.Start
	for i := from; i < line.Stop; i++ {
		switch source[i] {
		case '\\':
			i++
		case '|':
			if i > line.Start {
				cells = append(cells, trimmed(from, i))
			}
			from = i + 1
		}
	}
	if from < line.Stop {
		cells = append(cells, trimmed(from, line.Stop))
	}
	return cells
}
