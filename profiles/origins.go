package profiles

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Origin says where a setting, or one item of a list, came from.
type Origin struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// From is "built-in", "file" or "ceiling".
	From string `json:"from"`
	// Source is a built-in profile's name, or else FILE:LINE.
	Source string `json:"source"`
}

// Origins explains each value of final, which is the named profile under the ceiling, if there is one. A list's items are in its order.
func (l Library) Origins(reference string, ceiling *Ceiling, final Profile) ([]Origin, error) {
	found := map[[2]string]Origin{}
	note := func(f *file, merged Profile) {
		own, next := valuesOf(f.Profile), map[[2]string]Origin{}
		for key, values := range valuesOf(merged) {
			for _, value := range values {
				origin, inherited := found[[2]string{key, value}]
				if !inherited || f.sets(key) && slices.Contains(own[key], value) {
					origin = f.originOf(key, value, ceiling)
				}
				next[[2]string{key, value}] = origin
			}
		}
		found = next
	}
	if _, err := l.load(reference, nil, note); err != nil {
		return nil, err
	}
	if ceiling != nil {
		note(ceiling.file, final)
	}
	var origins []Origin
	values := valuesOf(final)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[key] {
			origins = append(origins, found[[2]string{key, value}])
		}
	}
	return origins, nil
}

func (f *file) originOf(key, value string, ceiling *Ceiling) Origin {
	origin := Origin{Key: key, Value: value, From: "file", Source: f.source}
	if builtins()[f.source] == f {
		origin.From = "built-in"
		return origin
	}
	if ceiling != nil && f == ceiling.file {
		origin.From = "ceiling"
	}
	if key == rulesKey {
		origin.Source = value
	} else if f.sets(key) {
		origin.Source += ":" + strconv.Itoa(f.lines[key])
	}
	return origin
}

// valuesOf returns a profile's values as text, by key. A rule stands for itself by its place.
func valuesOf(p Profile) map[string][]string {
	values := map[string][]string{}
	for _, rule := range p.Network.Rules {
		values[rulesKey] = append(values[rulesKey], rule.Source)
	}
	p.Network.Rules, p.Files = nil, nil
	encoded, _ := json.Marshal(p) // Each of its types can be encoded.
	flatten(values, "", encoded)
	delete(values, "name")
	return values
}

func flatten(values map[string][]string, key string, encoded json.RawMessage) {
	var table map[string]json.RawMessage
	var list []json.RawMessage
	text := string(encoded)
	switch {
	case json.Unmarshal(encoded, &table) == nil:
		for name, member := range table {
			flatten(values, strings.TrimPrefix(key+"."+name, "."), member)
		}
	case json.Unmarshal(encoded, &list) == nil:
		for _, item := range list {
			flatten(values, key, item)
		}
	default:
		_ = json.Unmarshal(encoded, &text) // A number or a switch stays as it is written.
		values[key] = append(values[key], text)
	}
}
