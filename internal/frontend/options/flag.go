package options

import (
	"cmp"
	"strings"

	"github.com/spf13/pflag"
)

// parsed is the value of a flag whose text goes through a function.
//
// The command's --resume stores each flag's String in its records, and compares later runs with them. A text that a
// release has accepted must therefore keep its String, and a new spelling must give the String of its usual form.
type parsed[T any] struct {
	target *T
	// respell, if set, turns the accepted spellings of a value into the usual spelling, before parse sees the text.
	respell func(string) string
	parse   func(string) (T, error)
	// placeholder stands for the value in the help.
	text, placeholder string
}

func (p *parsed[T]) String() string { return p.text }
func (p *parsed[T]) Type() string   { return p.placeholder }

func (p *parsed[T]) Set(text string) (err error) {
	if p.respell != nil {
		text = p.respell(text)
	}
	p.text = text
	*p.target, err = p.parse(text)
	return err
}

// Parsed adds a flag whose text goes through a function. The placeholder stands for the value in the help.
func Parsed[T any](
	flags *pflag.FlagSet, target *T, name, placeholder string, parse func(string) (T, error), usage string,
) {
	flags.Var(&parsed[T]{target: target, parse: parse, placeholder: placeholder}, name, usage)
}

// Word adds a flag that takes one of a few words, in any letter case. The library checks the word.
func Word[T ~string](flags *pflag.FlagSet, target *T, name string, fallback T, usage string) {
	addWord(flags, target, name, fallback, strings.ToLower, usage)
}

// NumberType is [Word] for a type of number, which may also have its NumPy or PyTorch name.
func NumberType[T ~string](flags *pflag.FlagSet, target *T, name string, fallback T, usage string) {
	addWord(flags, target, name, fallback, respellNumberType, usage)
}

func addWord[T ~string](
	flags *pflag.FlagSet, target *T, name string, fallback T, respell func(string) string, usage string,
) {
	*target = fallback
	asWord := func(text string) (T, error) { return T(text), nil }
	value := &parsed[T]{target: target, respell: respell, parse: asWord, text: string(fallback), placeholder: "WORD"}
	flags.Var(value, name, usage)
}

var numberTypeAliases = map[string]string{
	"uint8":   "u8",
	"float16": "f16", "fp16": "f16", "half": "f16",
	"bfloat16": "bf16",
	"float32":  "f32", "fp32": "f32", "single": "f32",
}

func respellNumberType(text string) string {
	text = strings.ToLower(text)
	return cmp.Or(numberTypeAliases[text], text)
}

// respellDecoder keeps the case of the path in vaapi:PATH.
func respellDecoder(text string) string {
	name, _, _ := strings.Cut(text, ":")
	return strings.ToLower(name) + text[len(name):]
}

// respellEngineDevice takes PyTorch's cuda and cuda:N for gpu and gpu:N.
func respellEngineDevice(text string) string {
	text = strings.ToLower(text)
	if name, _, _ := strings.Cut(text, ":"); name == "cuda" {
		return "gpu" + text[len(name):]
	}
	return text
}

// respellSize turns a single side into a square. It leaves 640X480 alone, since stored records have that spelling.
func respellSize(text string) string {
	if _, err := Positive(text); err == nil {
		return text + "x" + text
	}
	return text
}
