package motion_test

import (
	"encoding/json"
	"image"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/motion"
)

func TestAPairEncodesToTheCommandsJSON(t *testing.T) {
	frame := &interop.Frame{Stamp: interop.Stamp{
		Source: "door", Number: 1, PTS: time.Second, HasPTS: true, Received: time.Unix(100, 5e8),
	}}
	frame.Release()
	const frameFields = `{"source":"door","frame":1,"time":0,"pts":1,"received":100.5,"dropped":0,`
	regions := []motion.Region{{Box: image.Rect(0, 16, 32, 48), Velocity: [2]float64{1.234, -0.001}}}

	for want, scene := range map[string]motion.Scene{
		`"activity":0,"shift":null,"rotation":null,"zoom":null,"cut":true,"cut_score":0.9,"regions":[]}`: {
			Cut: true, CutScore: 0.9,
		},
		`"activity":0.25,"shift":[0.123,0],"rotation":0,"zoom":1,"cut":false,"cut_score":0,` +
			`"regions":[{"box":[0,16,32,48],"velocity":[1.23,0]}]}`: {
			Activity: 0.25, Shift: [2]float64{0.1234, 0}, Zoom: 1, Regions: regions,
		},
	} {
		pair := motion.Pair{Current: frame, Scene: scene}
		for _, value := range []any{pair, &pair} {
			text, err := json.Marshal(value)
			require.NoError(t, err)
			assert.Equal(t, frameFields+want, string(text))
		}
	}

	_, err := json.Marshal(motion.Pair{})
	assert.ErrorContains(t, err, "no current frame")
}
