package launch

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"clawrun/internal/api"
	"clawrun/internal/format/keyboard"
)

// Input returns what the daemon must know of the user's input to the agent, or nil.
func (s *Start) Input(given keyboard.Input) *api.Input {
	input := &api.Input{Agent: s.Request.ID}
	for _, message := range given.Messages {
		input.Messages = append(input.Messages, api.DigestOf(message))
	}
	for _, pasted := range given.Pastes {
		input.Images = append(input.Images, imagesIn(pasted)...)
	}
	if input.Messages == nil && input.Images == nil {
		return nil
	}
	return input
}

// imagesIn returns the paths in a paste that has nothing but paths of images, in any of the forms that terminals give them.
func imagesIn(pasted string) (images []string) {
	pasted = strings.TrimSpace(pasted)
	for _, word := range regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\\.|\S)+`).FindAllString(pasted, -1) {
		images = append(images, regexp.MustCompile(`'([^']*)'|"([^"]*)"|\\(.)`).ReplaceAllString(word, "$1$2$3"))
	}
	if slices.ContainsFunc(images, func(name string) bool { return imageAt(name) == "" }) {
		images = []string{pasted} // One path may have spaces and no quotes.
	}
	for i, name := range images {
		images[i] = imageAt(name)
	}
	if slices.Contains(images, "") {
		return nil
	}
	return images
}

// imageAt returns the path that a text is, if it names an image, or else "".
func imageAt(text string) string {
	if address, err := url.Parse(text); err == nil && address.Scheme == "file" {
		text = address.Path
	}
	if !path.IsAbs(text) || !slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp"}, strings.ToLower(path.Ext(text))) {
		return ""
	}
	return path.Clean(text)
}
