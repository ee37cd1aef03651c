package hub

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// findToken returns the user's token from where huggingface_hub looks for it, or "".
func findToken() string {
	if isSet("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		return ""
	}
	if token := cleanToken(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))); token != "" {
		return token
	}
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache")
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cache, "huggingface"))
	path := cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token"))
	saved, _ := os.ReadFile(expand(path)) // most users have no token
	return cleanToken(string(saved))
}

// cleanToken removes the white space that copying and pasting leaves.
func cleanToken(token string) string {
	return strings.TrimSpace(strings.NewReplacer("\r", "", "\n", "").Replace(token))
}

// expand replaces ~ and variables in a path, which no shell has done if it was set in a Dockerfile or a unit file.
func expand(path string) string {
	if rest, isInHome := strings.CutPrefix(path, "~/"); isInHome {
		path = "${HOME}/" + rest
	}
	return os.Expand(path, func(name string) string { return cmp.Or(os.Getenv(name), "$"+name) })
}
