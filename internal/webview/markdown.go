package webview

import (
	"html"
	"net/url"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/util"

	"deputy/internal/text"
)

// maxMarkdown bounds what is parsed, since some texts take the parser quadratic time.
const maxMarkdown = 64 << 10

var markdown = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		goldmark.WithParserOptions(parser.WithParagraphTransformers(util.Prioritized(tables{}, 200))),
		goldmark.WithRendererOptions(renderer.WithNodeRenderers(util.Prioritized(inert{}, 0))),
	)
})

// render turns untrusted Markdown into HTML that runs and loads nothing.
func render(source string) string {
	source = text.Printable(source)
	var out strings.Builder
	if len(source) > maxMarkdown || markdown().Convert([]byte(source), &out) != nil {
		return "<pre>" + html.EscapeString(source) + "</pre>"
	}
	return out.String()
}

// inert shows raw HTML as text and an image as a link, and links only to the web.
type inert struct{}

func (inert) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	for _, kind := range []ast.NodeKind{ast.KindHTMLBlock, ast.KindRawHTML, ast.KindLink, ast.KindImage, ast.KindAutoLink, kindTablePart} {
		r.Register(kind, func(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
			written, closing := inertTags(node, source)
			if !entering {
				written = closing
			}
			_, err := w.WriteString(written)
			return ast.WalkContinue, err
		})
	}
}

// inertTags returns what goes before and after a node's children.
func inertTags(node ast.Node, source []byte) (opening, closing string) {
	switch node := node.(type) {
	case *tablePart:
		return "<" + node.tag + ">", "</" + node.tag + ">"
	case *ast.HTMLBlock:
		raw := string(node.Lines().Value(source))
		if node.HasClosure() {
			raw += string(node.ClosureLine.Value(source))
		}
		return "<pre>" + html.EscapeString(raw), "</pre>"
	case *ast.RawHTML:
		return html.EscapeString(string(node.Segments.Value(source))), ""
	case *ast.AutoLink:
		opening, closing = linkTags(node.URL(source))
		return opening + html.EscapeString(string(node.Label(source))), closing
	case *ast.Image:
		opening, closing = linkTags(node.Destination)
		return opening + "[image] ", closing
	}
	return linkTags(node.(*ast.Link).Destination)
}

func linkTags(destination []byte) (opening, closing string) {
	address := string(util.URLEscape(destination, true))
	shown := html.EscapeString(address)
	if parsed, err := url.Parse(address); err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return `<span class="ref" title="` + shown + `">`, "</span>"
	}
	return `<a href="` + shown + `" title="` + shown + `" target="_blank" rel="noopener noreferrer">`, "</a>"
}
