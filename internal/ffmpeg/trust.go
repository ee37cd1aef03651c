package ffmpeg

/*
#include <stdlib.h>
#include <unistd.h>
#include <libavformat/avformat.h>

// The OpenSSL in an archive or a wheel would look for authorities in the folder that it was built in.
static const char *authorities(void) {
    const char *named = getenv("SSL_CERT_FILE");
    if (named && *named) return named;
    static const char *const systems[] = {
        "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", NULL,
    };
    const char *const *path = systems;
    while (*path && access(*path, R_OK)) path++;
    return *path;
}

static __typeof__(((AVFormatContext *)0)->io_open) usual_open;

static int verifying_open(AVFormatContext *format, AVIOContext **pb, const char *url, int flags, AVDictionary **options) {
    AVDictionary *own = NULL;
    if (!options) options = &own;
    int status = av_dict_set(options, "tls_verify", "1", 0);
    if (status >= 0) status = av_dict_set(options, "ca_file", authorities(), 0);
    if (status >= 0) status = __atomic_load_n(&usual_open, __ATOMIC_RELAXED)(format, pb, url, flags, options);
    av_dict_free(&own);
    return status;
}

static void verify_opens(AVFormatContext *format) {
    __atomic_store_n(&usual_open, format->io_open, __ATOMIC_RELAXED);
    format->io_open = verifying_open;
}
*/
import "C"

import "github.com/asticode/go-astiav"

// VerifyServers has a new demuxer check certificates, given these settings. They alone would not reach a playlist's segments.
func VerifyServers(format *astiav.FormatContext, settings map[string]string) {
	C.verify_opens(cFormat(format))
	if settings["tls_verify"] = "1"; C.authorities() != nil {
		settings["ca_file"] = C.GoString(C.authorities())
	}
}
