// Package e2e tests the root package as its users meet it, with real decoders, engines and servers.
package e2e
