package option_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/option"
)

func TestAWrappedErrorStillNamesItsOptionAndItsCause(t *testing.T) {
	err := fmt.Errorf("a.yuv: %w", option.Errorf(option.Raw, "%w: give %s", io.ErrUnexpectedEOF, option.Raw))
	advice, found := errors.AsType[*option.Error](err)
	require.True(t, found)
	assert.Equal(t, option.Raw, advice.Option)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.EqualError(t, err, "a.yuv: unexpected EOF: give source.Config.Raw")
}

func TestAFrontEndWordsTheOptionsThatItHas(t *testing.T) {
	second := option.Head.OfSecondModel()
	flags := option.NewWording(map[option.Name]string{option.Head: "--head", second: "--then-head"}, " ")
	for message, want := range map[string]string{
		"give " + option.Head.With("raw"):   "give --head raw",
		"give " + second.With("raw"):        "give --then-head raw",
		"give " + string(option.Head) + ".": "give --head.",
		"give " + string(option.Live):       "give source.Config.Live",
	} {
		assert.Equal(t, want, flags.Apply(message))
	}
}
