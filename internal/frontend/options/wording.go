package options

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/option"
)

// flagOf has the flag of every option that the library's messages name.
var flagOf = map[option.Name]string{
	option.Insecure: "insecure", option.Live: "live", option.Matrix: "matrix", option.Raw: "raw",
	option.Channels: "channels", option.Filter: "filter", option.Fit: "fit", option.Layout: "layout",
	option.Mean: "mean", option.Scale: "scale", option.Size: "size", option.Std: "std",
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
		words[name] = keyword(flag) + "="
		words[name.OfSecondModel()] = keyword("then-"+flag) + "="
	}
	words[option.Insecure] = "insecure=True"
	words[option.Live] = "live=True"
	return option.NewWording(words, "")
}()

// keyword returns the Python keyword that stands for a flag.
func keyword(flag string) string {
	if flag == "line" || flag == "zone" { // these flags are repeated, and a keyword cannot be
		return flag + "s"
	}
	return strings.ReplaceAll(flag, "-", "_")
}

var flagInText = regexp.MustCompile(`--[a-z][a-z-]*`)

// plainCause says what was wanted, where the flag's own parser would name a Go function.
func plainCause(invalid *pflag.InvalidValueError) error {
	cause := invalid.Unwrap()
	number, isNumber := errors.AsType[*strconv.NumError](cause)
	switch {
	case invalid.GetFlag().NoOptDefVal == "true" && errors.Is(cause, strconv.ErrSyntax):
		return errors.New("want True or False")
	case !isNumber:
		return cause
	case errors.Is(cause, strconv.ErrRange):
		return number.Err
	case number.Func == "ParseFloat":
		return errors.New("want a number")
	}
	return errors.New("want a whole number")
}

// ErrorAsKeywords words an error from parsing or checking the flags for the Python package, whose users gave keywords.
func ErrorAsKeywords(flags *pflag.FlagSet, err error) error {
	prefix := ""
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		prefix = fmt.Sprintf("%s=%s: ", keyword(invalid.GetFlag().Name), invalid.GetValue())
		if invalid.GetValue() == "" {
			prefix = keyword(invalid.GetFlag().Name) + " is empty: "
		}
		err = plainCause(invalid)
	}
	message := flagInText.ReplaceAllStringFunc(err.Error(), func(text string) string {
		if flag := flags.Lookup(text[len("--"):]); flag != nil {
			return keyword(flag.Name) + "="
		}
		return text
	})
	return errors.New(prefix + message)
}
