package kernel

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzPragma(f *testing.F) {
	for _, seed := range []string{
		"#pragma vidinfer output i32 256",
		"\uFEFF # pragma\tvidinfer output u8 height width // grey\r\nkernel void f() {}",
		"/*\n#pragma vidinfer output u8\n*/ \"/*\"\n#pragma vidinfer output f32",
		"#pragma vidinfer output u8 0",
		"#pragma vidinfer input",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		requireMeans := func(want outputPragma, text string) {
			got, err := Source{Text: text}.pragma()
			require.NoError(t, err, text)
			require.Equal(t, want, got, text)
		}
		requireMeans(outputPragma{}, "//"+strings.ReplaceAll(text, "\n", "\n//"))
		requireMeans(outputPragma{}, `char quote = '"'; /* "`+"\n"+strings.ReplaceAll(text, "*/", "* /")+" */")
		_, err := Source{Text: "#pragma vidinfer output u8 " + strconv.Quote(text)}.pragma()
		require.Error(t, err, "a string is not a length")

		found, err := Source{Text: text}.pragma()
		if err != nil || found.dtype == "" {
			return
		}
		shape := found.shape(batchInfo{frames: 1, channels: 1, height: 1, width: 1})
		require.Positive(t, found.dtype.ByteSize()*product(shape))
		require.LessOrEqual(t, len(shape), maxRank)
		requireMeans(found, fmt.Sprint("#pragma vidinfer output ", found.dtype, " ", strings.Join(found.axes, " ")))
	})
}

// No file name may break out of the quotes of the #line directive that holds it.
func FuzzSourceName(f *testing.F) {
	f.Add("a \"b\"\\\n\xff.cl")
	f.Fuzz(func(t *testing.T, name string) {
		name = Source{Name: name}.name()
		require.Equal(t, `"`+name+`"`, strconv.Quote(name))
	})
}
