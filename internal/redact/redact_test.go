package redact

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestURL(t *testing.T) {
	for address, want := range map[string]string{
		"rtsp://ann:pw@cam:554/a":                    "rtsp://ann@cam:554/a",
		"rtsp://ann:p@s:s@cam/a":                     "rtsp://ann@cam/a",
		"rtsp://ann:p/w #?@cam/a":                    "rtsp://ann@cam/a",
		"rtsp://:pw@[::1]:554":                       "rtsp://@[::1]:554",
		"rtmp://cam/a?user=ann&pass=pw":              "rtmp://cam/a?user=ann&pass=***",
		"srt://cam:9?Passphrase=pw&mode=caller":      "srt://cam:9?Passphrase=***&mode=caller",
		"rtsp://cam/user=ann&password=pw&channel=1":  "rtsp://cam/user=ann&password=***&channel=1",
		"http://host:8080/logo@2x.png?bypass=1&at=@": "http://host:8080/logo@2x.png?bypass=1&at=@",
	} {
		assert.Equal(t, want, URL(address))
	}
	assert.Equal(t, "cannot open 'http://a@h/x?token=***' or http://b@h", Text("cannot open 'http://a:1@h/x?token=2' or http://b:3@h"))
}
