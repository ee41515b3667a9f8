package setup

import (
	"slices"
	"strings"

	"clawrun/internal/format/json5"
)

// jsonKey is a change that sets a key. Reverting it keeps any other value that the user has set since.
type jsonKey struct {
	path  []string
	value string
}

func key(dotted, value string) jsonKey { return jsonKey{strings.Split(dotted, "."), value} }

func (k jsonKey) apply(text string) (string, error) {
	d, err := json5.Open(text)
	if err == nil {
		err = d.Set(k.path, k.value)
	}
	return d.Text, err
}

func (k jsonKey) revert(text, original string) (string, error) {
	d, err := json5.Open(text)
	if err != nil {
		return text, err
	}
	now := d.At(k.path...)
	if now == nil || now.Canonical() != json5.Canonical(k.value) && !slices.Contains(k.path, "clawrun") {
		return text, nil
	}
	was, _ := json5.Parse(original) // A text that does not parse counts as having no keys.
	if earlier := was.At(k.path...); earlier != nil {
		err = d.Replace(now, earlier.Raw)
	} else if err = d.Remove(d.At(k.path[:len(k.path)-1]...), now); err == nil {
		err = prune(d, was, k.path[:len(k.path)-1])
	}
	return d.Text, err
}

// prune removes what is empty at and above a path, unless it was there before.
func prune(d *json5.Document, was *json5.Node, path []string) (err error) {
	for ; len(path) > 0 && err == nil && was.At(path...) == nil; path = path[:len(path)-1] {
		if n := d.At(path...); n != nil && (n.Raw == "{}" || n.Raw == "[]") {
			err = d.Remove(d.At(path[:len(path)-1]...), n)
		}
	}
	return err
}

// jsonItem is a change that adds an array element. A group of hooks is recognised by mark, even after clawrun has moved.
type jsonItem struct {
	jsonKey
	mark string
}

func (i jsonItem) find(d *json5.Document) *json5.Node {
	if list := d.At(i.path...); list.IsArray() {
		for _, item := range list.Items {
			if own := item.Canonical(); own == json5.Canonical(i.value) || i.mark != "" && strings.Contains(own, i.mark) && strings.Count(own, `"command":`) == 1 {
				return item.Node
			}
		}
	}
	return nil
}

func (i jsonItem) apply(text string) (string, error) {
	d, err := json5.Open(text)
	if err != nil {
		return text, err
	}
	if own := i.find(d); own != nil {
		err = d.Update(own, i.value)
	} else {
		err = d.Append(i.path, i.value)
	}
	return d.Text, err
}

func (i jsonItem) revert(text, original string) (string, error) {
	d, err := json5.Open(text)
	if err != nil || i.find(d) == nil {
		return text, err
	}
	was, _ := json5.Parse(original)
	if err = d.Remove(d.At(i.path...), i.find(d)); err == nil {
		err = prune(d, was, i.path)
	}
	return d.Text, err
}
