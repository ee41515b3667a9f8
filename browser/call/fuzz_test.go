package call

import (
	"testing"
)

func FuzzField(f *testing.F) {
	f.Add("link=a[href=x]@href", false)
	f.Add("css:input[name=q]=a=b", true)
	f.Fuzz(func(_ *testing.T, written string, filling bool) {
		if field, err := ParseField(written, filling); err == nil {
			field.Spelled(filling)
		}
	})
}
