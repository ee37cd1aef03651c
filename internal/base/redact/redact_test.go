package redact

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestURL(t *testing.T) {
	for address, want := range map[string]string{
		"rtsp://ann:pw@cam:554/a":                              "rtsp://ann@cam:554/a",
		"rtsp://ann:p@s:s@cam/a":                               "rtsp://ann@cam/a",
		"rtsp://ann:p/w #?@cam/a":                              "rtsp://ann@cam/a",
		"rtsp://ann:1234/abc@cam/a":                            "rtsp://ann@cam/a",
		"http://ann:12#4@10.0.0.7/a":                           "http://ann@10.0.0.7/a",
		"http://cam/v.cgi?loginuse=ann&loginpas=it's":          "http://cam/v.cgi?loginuse=ann&loginpas=***",
		"https://h/a.mp4?X-Amz-Signature=f0&api_key=1":         "https://h/a.mp4?X-Amz-Signature=***&api_key=***",
		"rtsp://cam/user=a_password=pw_channel=2.sdp":          "rtsp://cam/user=a_password=***_channel=2.sdp",
		"https://h/a?jwt=1&accessToken=2&x-api-key=3":          "https://h/a?jwt=***&accessToken=***&x-api-key=***",
		"https://h/a?X-Amz-Credential=A%2F1&X-Amz-Date=2":      "https://h/a?X-Amz-Credential=***&X-Amz-Date=2",
		"https://h/a?AWSAccessKeyId=1&client_secret=2&key=3":   "https://h/a?AWSAccessKeyId=***&client_secret=***&key=***",
		"https://h/v/eyJh.eyJi.c-d/a.mp4":                      "https://h/v/***/a.mp4",
		"https://h/get?url=https%3A%2F%2Fi%2Fa%3Ftoken%3D1":    "https://h/get?url=https%3A%2F%2Fi%2Fa%3Ftoken%3D***",
		"https://h/session=3/a?author=me&keyframe=1&key=a.mp4": "https://h/session=3/a?author=me&keyframe=1&key=a.mp4",
		"https://h/get?u=rtsp%3A%2F%2Fann%3Apw%40cam":          "https://h/get?u=rtsp%3A%2F%2Fann%40cam",
		"https://h/a.mp4#token=1":                              "https://h/a.mp4#token=***",
		"https://ghp_0123456789abcdefghijklmnop@h/a":           "https://***@h/a",
		"rtsp://:pw@[::1]:554":                                 "rtsp://@[::1]:554",
		"rtmp://cam/a?user=ann&pass=pw":                        "rtmp://cam/a?user=ann&pass=***",
		"srt://cam:9?Passphrase=pw&mode=caller":                "srt://cam:9?Passphrase=***&mode=caller",
		"rtsp://cam/user=ann&password=pw&channel=1":            "rtsp://cam/user=ann&password=***&channel=1",
		"http://host:8080/logo@2x.png?bypass=1&at=@":           "http://host:8080/logo@2x.png?bypass=1&at=@",
	} {
		assert.Equal(t, want, URL(address))
	}
	assert.Equal(t, "cannot open 'http://a@h/x?token=***' or http://b@h",
		Text("cannot open 'http://a:1@h/x?token=2' or http://b:3@h"))
}

func TestALinkThatIsSignedAnewIsTheSameLink(t *testing.T) {
	stable := func(address string) string { return WithoutExpiry(URL(address)) }
	for _, link := range []string{
		"?X-Amz-Date=%d&X-Amz-Signature=%[1]d", "?Expires=%d&Signature=%[1]d", "?st=%d&se=%[1]d&sig=%[1]d",
	} {
		assert.Equal(t, stable(fmt.Sprintf("http://h/a"+link, 1)), stable(fmt.Sprintf("http://h/a"+link, 2)))
	}
	for _, link := range []string{"?date=%d&token=1", "?st=%d"} {
		assert.NotEqual(t, stable(fmt.Sprintf("http://h/a"+link, 1)), stable(fmt.Sprintf("http://h/a"+link, 2)))
	}
}
