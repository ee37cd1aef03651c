package source

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

func TestOnlyTheLastPartOfAnEmptySelectionFails(t *testing.T) {
	const ms = time.Millisecond
	// These clips have a keyframe every 600 ms.
	for _, name := range []string{"closed.mp4", "wrapping.ts"} {
		in := Input{Path: testclip.Awkward(t)[name]}
		for _, c := range []struct {
			Selection
			cut  time.Duration
			want error
		}{
			{Selection{Keyframes: true, Start: 700 * ms, End: 1100 * ms}, 900 * ms, ErrSelection},
			{Selection{Keyframes: true, Start: 100 * ms, End: 1100 * ms}, 900 * ms, nil},
			{Selection{Start: 50 * ms, End: 70 * ms}, 60 * ms, ErrSelection},
			{Selection{FPS: 1, Start: time.Minute}, time.Hour, ErrSelection},
			{Selection{Every: 1000}, time.Second, nil},
		} {
			for part, want := range map[Part]error{{}: c.want, {To: c.cut}: nil, {From: c.cut}: c.want} {
				c.Part = part
				assert.ErrorIs(t, read(t, in, Config{Selection: c.Selection}).err, want, "%s: %+v", name, c.Selection)
			}
		}
	}
}
