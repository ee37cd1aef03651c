package record

import (
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// checkAllKeyframes is for an input on which every packet claims to be a keyframe. It fails unless that can be trusted.
// FFmpeg makes the claim for any AVI whose index it cannot read, and a clip that starts at a false keyframe shows wrong
// pictures.
func checkAllKeyframes(s *demux.Stream) error {
	isIntraOnly := s.IntraOnly || s.Codec == "png" || s.Container == "sequence"
	isParsed := slices.Contains(reordering, s.Codec)
	if isIntraOnly || isParsed {
		return nil
	}
	return fmt.Errorf("the keyframes of this %s video are unknown: every packet claims to be one, "+
		"as in an AVI that is piped or has no index", s.Codec)
}
