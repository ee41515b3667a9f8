package requests

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"clawrun/profiles"
)

// CheckSchemas returns the fault of the first rule whose schema cannot be used.
func CheckSchemas(rules []profiles.Rule) error {
	for _, rule := range rules {
		if rule.Schema == "" {
			continue
		} else if _, err := compiled(rule); err != nil {
			return fmt.Errorf("%s: network.rules: %w", rule.Source, err)
		}
	}
	return nil
}

// schemas keeps the latest compilation of each file, since a profile is read again for every command.
var schemas sync.Map

type compilation struct {
	text   string
	schema *jsonschema.Resolved
}

func compiled(rule profiles.Rule) (*jsonschema.Resolved, error) {
	if known, found := schemas.Load(rule.ResponseSchema); found && known.(compilation).text == rule.Schema {
		return known.(compilation).schema, nil
	}
	schema, err := compile(rule.Schema)
	if err != nil {
		return nil, fmt.Errorf("response_schema %q %w", rule.ResponseSchema, err)
	}
	schemas.Store(rule.ResponseSchema, compilation{rule.Schema, schema})
	return schema, nil
}

// drafts has the validator's spelling of the drafts that it knows, by their addresses without a scheme or a final #.
var drafts = map[string]string{
	"json-schema.org/draft-07/schema": "http://json-schema.org/draft-07/schema#", "json-schema.org/draft/2020-12/schema": "https://json-schema.org/draft/2020-12/schema",
}

func compile(text string) (*jsonschema.Resolved, error) {
	var schema jsonschema.Schema
	if start := strings.TrimSpace(text); !strings.HasPrefix(start, "{") && start != "true" && start != "false" {
		return nil, errors.New(`is not a JSON Schema; write an object, like {"type": "object"}`)
	} else if err := json.Unmarshal([]byte(text), &schema); err != nil {
		return nil, fmt.Errorf("is not a JSON Schema (%w); correct that", err)
	}
	if written := schema.Schema; written != "" {
		_, address, _ := strings.Cut(strings.TrimSuffix(written, "#"), "://")
		if schema.Schema = drafts[address]; schema.Schema == "" {
			return nil, fmt.Errorf("has the $schema %q; use draft-07 or 2020-12", written)
		}
	}
	// The references are checked in the schema as the validator has understood it.
	var doc document
	understood, err := json.Marshal(&schema)
	if err == nil {
		err = json.Unmarshal(understood, &doc.root)
	}
	if err != nil {
		return nil, fmt.Errorf("is not a JSON Schema (%w); correct that", err)
	} else if err := doc.checkReferences(); err != nil {
		return nil, err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil, fmt.Errorf("is not a valid JSON Schema (%w); correct that", err)
	}
	return resolved, nil
}

// document is a schema as plain JSON.
type document struct {
	root any
	// finished is false for a reference that is being followed, and true once it is known to end.
	finished map[string]bool
}

// checkReferences admits only pointers into the same file, and no circle that stays at one value. The validator would overflow its stack on that.
func (d *document) checkReferences() error {
	d.finished = map[string]bool{}
	hasInnerID := false
	for queue, top := []any{d.root}, true; len(queue) > 0; queue, top = queue[1:], false {
		queue = append(queue, members(queue[0])...)
		object, _ := queue[0].(map[string]any)
		if _, has := object["$id"].(string); has && !top {
			hasInnerID = true
		}
		if _, has := object["$dynamicRef"].(string); has {
			return errors.New("has a $dynamicRef, which clawrun does not follow; use $ref")
		} else if reference, has := object["$ref"].(string); has {
			if err := d.follow(reference); err != nil {
				return err
			}
		}
	}
	if hasInnerID && len(d.finished) > 0 {
		return errors.New("has a $ref, and an $id below its top, which changes where that leads; remove the $id")
	}
	return nil
}

func (d *document) follow(reference string) error {
	pointer, err := url.PathUnescape(strings.TrimPrefix(reference, "#"))
	if err != nil || reference != "#" && !strings.HasPrefix(reference, "#/") {
		return fmt.Errorf(`has the $ref %q, and clawrun follows only pointers within the file; copy that part to $defs, and write "#/$defs/NAME"`, reference)
	}
	if finished, seen := d.finished[pointer]; finished {
		return nil
	} else if seen {
		return fmt.Errorf("has the $ref %q, which leads back to itself with no property or item between; remove it", reference)
	}
	target := d.root
	for _, name := range strings.Split(pointer, "/")[1:] {
		object, _ := target.(map[string]any)
		list, _ := target.([]any)
		target = object[strings.ReplaceAll(strings.ReplaceAll(name, "~1", "/"), "~0", "~")]
		if at, err := strconv.Atoi(name); err == nil && at >= 0 && at < len(list) {
			target = list[at]
		}
	}
	if target == nil {
		return fmt.Errorf("has the $ref %q, which leads to nothing; correct it", reference)
	}
	d.finished[pointer] = false
	err = d.followInPlace(target)
	d.finished[pointer] = true
	return err
}

// followInPlace follows the references that apply to the same value as a schema does.
func (d *document) followInPlace(schema any) error {
	object, _ := schema.(map[string]any)
	if reference, has := object["$ref"].(string); has {
		if err := d.follow(reference); err != nil {
			return err
		}
	}
	var inner []any
	for keyword, value := range object {
		switch keyword {
		case "not", "if", "then", "else":
			inner = append(inner, value)
		case "allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies":
			inner = append(inner, members(value)...)
		}
	}
	for _, schema := range inner {
		if err := d.followInPlace(schema); err != nil {
			return err
		}
	}
	return nil
}

// members returns the values in an object or an array.
func members(value any) []any {
	if object, is := value.(map[string]any); is {
		return slices.Collect(maps.Values(object))
	}
	list, _ := value.([]any)
	return list
}
