package options

import (
	"strings"

	"github.com/vidinfer/vidinfer/option"
)

// flagOf has the flag of every option that the library's messages name.
var flagOf = map[option.Name]string{
	option.Insecure: "insecure", option.Live: "live", option.Matrix: "matrix", option.Raw: "raw",
	option.Layout: "layout", option.Mean: "mean", option.Size: "size",
	option.ClipLength: "clip", option.Head: "head", option.Labels: "labels", option.Outputs: "outputs",
	option.EngineDevice: "engine-device", option.Precision: "precision",
}

// AsFlags words the library's messages for the command.
var AsFlags = func() option.Wording {
	words := map[option.Name]string{}
	for name, flag := range flagOf {
		words[name] = "--" + flag
		words[name.OfSecondModel()] = "--then-" + flag
	}
	return option.NewWording(words, " ")
}()

// AsKeywords words the library's messages for the Python package.
var AsKeywords = func() option.Wording {
	words := map[option.Name]string{}
	for name, flag := range flagOf {
		words[name] = Keyword(flag) + "="
	}
	words[option.Insecure] = "insecure=True"
	words[option.Live] = "live=True"
	return option.NewWording(words, "")
}()

// Keyword returns the Python keyword that stands for a flag.
func Keyword(flag string) string { return strings.ReplaceAll(flag, "-", "_") }
