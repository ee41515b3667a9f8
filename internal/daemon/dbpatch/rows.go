package dbpatch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"clawrun/internal/format/dbimage"
	"clawrun/internal/format/dbrows"
	"clawrun/internal/policy/secret"
)

// A sample has this many rows of each kind, or namedSample if the reader has named the table.
const sample, namedSample = 5, 20

const mostColumns, longestValue = 20, 60

func (p *printer) rows(before, after *dbimage.Rows) {
	if p.err != nil {
		return
	}
	options := dbrows.Options{Sample: sample}
	if p.Named {
		options.Sample = namedSample
	}
	found, err := dbrows.Compare(p.blobs, before, after, options)
	p.err = err
	p.sample(found, "removed", found.Removed, func(e dbrows.Edit) bool { return e.After == nil })
	p.sample(found, "changed", found.Overwritten+found.Filled, func(e dbrows.Edit) bool { return e.Before != nil && e.After != nil })
	p.sample(found, "added", found.Added, func(e dbrows.Edit) bool { return e.Before == nil })
}

func (p *printer) sample(found dbrows.Difference, what string, count int64, wanted func(dbrows.Edit) bool) {
	edits := slices.DeleteFunc(slices.Clone(found.Sample), func(e dbrows.Edit) bool { return !wanted(e) })
	switch {
	case count == 1:
		p.line("  1 row %s:", what)
	case count > int64(len(edits)):
		p.line("  %d rows %s, among them:", count, what)
	case count > 0:
		p.line("  %d rows %s:", count, what)
	}
	for _, edit := range edits {
		shown := func(i int) bool {
			return edit.Before == nil || edit.After == nil || found.Columns[i].InKey || edit.Before[i] != edit.After[i]
		}
		if edit.Before != nil {
			p.line("- %s", rowText(found.Columns, edit.Before, shown))
		}
		if edit.After != nil {
			p.line("+ %s", rowText(found.Columns, edit.After, shown))
		}
	}
}

func rowText(columns []dbimage.Column, values []dbrows.Value, shown func(column int) bool) string {
	var fields []string
	isSetting := namesSecret(columns, values)
	for i, column := range columns {
		if !shown(i) {
			continue
		} else if len(fields) == mostColumns {
			fields = append(fields, "...")
			break
		}
		isSecret := secret.InColumn(column.Name) || isSetting && strings.Contains(strings.ToLower(column.Name), "val")
		fields = append(fields, fmt.Sprintf("%s=%s", column.Name, valueText(values[i], isSecret && column.Type != "boolean")))
	}
	return cmp.Or(strings.Join(fields, ", "), "(no columns)")
}

// namesSecret reports whether a row of a table of settings is the one for a secret.
func namesSecret(columns []dbimage.Column, values []dbrows.Value) bool {
	for i, column := range columns {
		isName := slices.ContainsFunc([]string{"key", "name", "setting", "var", "option"}, func(end string) bool { return strings.HasSuffix(strings.ToLower(column.Name), end) })
		if (isName || column.InKey) && secret.InColumn(values[i].Text) {
			return true
		}
	}
	return false
}

func valueText(value dbrows.Value, isSecret bool) string {
	if value.Null {
		return "NULL"
	} else if isSecret {
		return secret.Mark
	}
	// The value is masked first, since half a secret has no known shape.
	text := cut(secret.MaskValue(value.Text), longestValue)
	if text != "" && strings.Trim(text, "0123456789.-") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}
