package granting

import (
	"clawrun/internal/api"
	"clawrun/internal/policy/keys"
)

// KeepKeys remembers the values that the user's client found for grants, in their order. A grant without one is forgotten.
func (s *Service) KeepKeys(grants []api.Grant, values []api.KeyValue) {
	for i, key := range keys.Of(grants) {
		var value api.KeyValue
		if i < len(values) {
			value = values[i]
		}
		s.Keys.Keep(key, value)
	}
}
