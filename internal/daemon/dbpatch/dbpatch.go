// Package dbpatch describes changes to databases for a person: the schema's diff, and a sample of the rows, with secrets masked.
// Every line is a comment, so that the text can stand in a patch for `git apply`.
package dbpatch

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"clawrun/internal/api"
	"clawrun/internal/base/display"
	"clawrun/internal/base/linediff"
	"clawrun/internal/daemon/report"
	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dburl"
	"clawrun/internal/policy/secret"
)

// These bound the text, unless the reader has named the objects.
const mostObjects, mostSchemaLines = 25, 60

// Reading says what is to be shown.
type Reading struct {
	// Objects are the net effects to describe, and Named means that the reader has picked them.
	Objects []dbimage.Summary
	Named   bool
	// Withholds reports whether the reader may see only the names and counts of a database. It may be nil.
	Withholds func(url string) bool
}

// printer keeps the first error.
type printer struct {
	Reading
	w     io.Writer
	blobs dbimage.Blobs
	err   error
}

// Write describes the objects, with the losses first.
func (r Reading) Write(w io.Writer, changes []dbimage.Change, blobs dbimage.Blobs) error {
	p, pairs := &printer{Reading: r, w: w, blobs: blobs}, map[string]map[dbimage.Object][]dbimage.Pair{}
	for _, change := range dbimage.Net(changes) {
		pairs[change.URL] = map[dbimage.Object][]dbimage.Pair{}
		for _, pair := range change.Pairs {
			of := pair.Either().Of
			if own := (dbimage.Object{Type: dbimage.TypeSequence, Name: pair.Either().Name}); pair.Either().Sequence != nil {
				of = own
			}
			pairs[change.URL][of] = append(pairs[change.URL][of], pair)
		}
	}
	for _, summary := range r.Objects {
		if len(summary.Effects) > 0 {
			p.database(summary, pairs[summary.URL])
		}
	}
	return p.err
}

func (p *printer) database(summary dbimage.Summary, pairs map[dbimage.Object][]dbimage.Pair) {
	url := dburl.Of(summary.URL)
	p.line("database %s, at %s", url.Name, url.Address())
	withheld := p.Withholds != nil && p.Withholds(summary.URL)
	if withheld {
		p.line("its schema and rows are left out, since it is no longer granted here; the user can see them in a shell outside")
	}
	lost := func(e dbimage.Effect) int64 { return max(0, e.RowsBefore-e.RowsAfter) }
	for i, effect := range slices.SortedStableFunc(slices.Values(summary.Effects), func(a, b dbimage.Effect) int { return cmp.Compare(lost(b), lost(a)) }) {
		if i == mostObjects && !p.Named {
			p.line("and %d more objects; `clawrun diff` shows any of them if its name follows --", len(summary.Effects)-i)
			break
		}
		if p.object(report.ObjectChange(summary.URL, effect)); !withheld {
			p.details(pairs[effect.Object])
		}
	}
}

func (p *printer) object(change api.Change) { p.line("%s %s", change.Change, change.Object()) }

// line writes one comment. What it holds can neither end the line nor act on a terminal.
func (p *printer) line(format string, args ...any) {
	if p.err == nil {
		_, p.err = io.WriteString(p.w, "# "+display.Harmless(fmt.Sprintf(format, args...))+"\n")
	}
}

func (p *printer) details(pairs []dbimage.Pair) {
	var lines []string
	for _, pair := range pairs {
		if pair.Either().Definition != nil {
			lines = append(lines, p.schemaLines(pair)...)
		}
	}
	for i, line := range lines {
		if i == mostSchemaLines && !p.Named {
			p.line("  and %d more lines; `clawrun diff` shows them if the name follows --", len(lines)-i)
			break
		}
		p.line("%s", line)
	}
	for _, pair := range pairs {
		before, after := cmp.Or(pair.Before, &dbimage.Item{}), cmp.Or(pair.After, &dbimage.Item{})
		if pair.Either().Rows != nil {
			p.rows(before.Rows, after.Rows)
		} else if before.Sequence != nil && after.Sequence != nil {
			p.line("  last value: %d → %d", before.Sequence.Last, after.Sequence.Last)
		}
	}
}

func (p *printer) schemaLines(pair dbimage.Pair) (lines []string) {
	const longestLine = 400
	sql := func(item *dbimage.Item) string {
		if item == nil || item.Definition == nil {
			return ""
		}
		return strings.TrimSpace(secret.MaskSQL(item.Definition.SQL)) + "\n"
	}
	before, after := sql(pair.Before), sql(pair.After)
	if before == after {
		return []string{"  the definition of " + pair.Either().Name + " differs only in what is masked"}
	}
	diff, err := udiff.ToUnifiedDiff("", "", before, linediff.Edits(before, after), udiff.DefaultContextLines)
	p.err = cmp.Or(p.err, err)
	signs := map[udiff.OpKind]string{udiff.Delete: "- ", udiff.Insert: "+ ", udiff.Equal: "  "}
	for i, hunk := range diff.Hunks {
		if i > 0 {
			lines = append(lines, "  ...")
		}
		for _, line := range hunk.Lines {
			if text := strings.TrimRight(line.Content, " \r\n"); text != "" {
				lines = append(lines, signs[line.Kind]+cut(strings.ReplaceAll(text, "\t", "    "), longestLine))
			}
		}
	}
	return lines
}

func cut(text string, longest int) string {
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "..."
	}
	return text
}
