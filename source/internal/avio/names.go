package avio

import (
	"errors"
	"regexp"
)

const (
	videoExtensions = `mp4|m4v|mov|qt|3gp|3gpp|3g2|mj2|lrv|lrf|glv|insv|360|ismv|mkv|mk3d|webm|avi|divx|xvid|` +
		`ts|mts|m2ts|m2t|trp|tod|mod|mpg|mpeg|mpe|mpv|m1v|m2v|m2p|vob|vro|flv|f4v|wmv|asf|wtv|dvr-ms|ogv|ogm|` +
		`rm|rmvb|mxf|gxf|dv|dif|nut|y4m|ivf|obu|av1|h263|h264|264|avc|h265|265|hevc|vvc|h266|266|vc1|mjpeg|mjpg|dav`
	pictureExtensions = `jpg|jpeg|jpe|jfif|jif|pjpeg|mpo|insp|png|apng|gif|bmp|dib|tif|tiff|webp|` +
		`avif|avifs|heic|heics|heif|hif|jxl|jp2|j2k|j2c|jls|ppm|pgm|pbm|pnm|pam|pfm|qoi|tga|dpx|exr|pcx|sgi`
	rawExtensions = `yuv|raw|bin|rgb|nv12|nv21|i420|p010|tp10|yuyv|yuy2|uyvy|yvyu|vyuy|mipi\d*|bayer\d*`
)

var (
	// MediaExtension matches the name of a video or a picture.
	MediaExtension = regexp.MustCompile(`(?i)\.(` + videoExtensions + `|` + pictureExtensions + `)$`)
	// RawExtension matches the names of headerless frames.
	RawExtension = regexp.MustCompile(`(?i)\.(` + rawExtensions + `)$`)
	// PictureExtension matches the name of a picture, also before the query of a URL.
	PictureExtension = regexp.MustCompile(`(?i)\.(` + pictureExtensions + `)($|\?)`)

	// streamExtension matches the extensions that both files and live streams use.
	streamExtension = regexp.MustCompile(`(?i)\.(ts|flv|mjpe?g)$`)
	// streamWord matches the paths that are typical of cameras and playlists.
	streamWord = regexp.MustCompile(`(?i)mjpe?g|\.(m3u8|mpd|cgi)$`)
)

// namesFile reports whether the remote is a web address with the extension of a video or a picture.
func (r *Remote) namesFile() bool { return r.IsWeb() && MediaExtension.MatchString(r.Path) }

// MayBeLive reports whether the remote could be live. It is false for a web address that names a file, and for a nil
// Remote.
func (r *Remote) MayBeLive() bool {
	return r != nil && (!r.namesFile() || streamExtension.MatchString(r.Path))
}

// NamesStream reports whether a web address looks like that of a camera or a playlist.
func (r *Remote) NamesStream() bool { return streamWord.MatchString(r.Path) && r.MayBeLive() }

// SeemsLive guesses whether an address that has failed to open is a live source that is down. If a server answers that
// it has no such file, the address is not live, unless it looks like a stream's.
func (r *Remote) SeemsLive(failure error) bool {
	_, isDown := errors.AsType[Unreachable](failure)
	return !r.IsWeb() || r.NamesStream() || !r.namesFile() && isDown
}
