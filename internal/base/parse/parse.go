// Package parse reads the kinds of value that appear both in flags and in list files.
package parse

import (
	"fmt"
	"image"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var clockTime = regexp.MustCompile(`^(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d*)?)$`)

// Time reads seconds, a duration such as 1m30s, or a clock time such as 00:01:30 or 1:30.
func Time(text string) (time.Duration, error) {
	duration := strings.TrimSpace(text)
	if seconds, err := strconv.ParseFloat(duration, 64); err == nil {
		duration = strconv.FormatFloat(seconds, 'f', 9, 64) + "s"
	} else if parts := clockTime.FindStringSubmatch(duration); parts != nil {
		duration = "0" + parts[1] + "h" + parts[2] + "m" + parts[3] + "s"
	}
	t, err := time.ParseDuration(duration)
	if err != nil || t < 0 {
		return 0, fmt.Errorf("%q is not a time such as 90, 1m30s or 00:01:30", text)
	}
	return t, nil
}

// Box reads X1,Y1,X2,Y2.
func Box(text string) (image.Rectangle, error) {
	var corners []int
	for field := range strings.SplitSeq(text, ",") {
		n, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		isWhole := n == float64(int32(n))
		if err != nil || !isWhole {
			corners = nil
			break
		}
		corners = append(corners, int(n))
	}
	if len(corners) != 4 || corners[0] >= corners[2] || corners[1] >= corners[3] {
		return image.Rectangle{}, fmt.Errorf("%q is not X1,Y1,X2,Y2 in whole pixels, with X1 < X2 and Y1 < Y2", text)
	}
	return image.Rect(corners[0], corners[1], corners[2], corners[3]), nil
}
