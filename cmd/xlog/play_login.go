package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/xlog/xlog/internal/play"
)

// A login is tt's flags for connecting. It also keeps a password that was typed in the wrong place out of messages.
type login struct {
	user, password string
	tls            string
}

func (l *login) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&l.user, "username", "u", "", "the `USER`; the default is $TT_CLI_USERNAME, or guest")
	flags.StringVarP(&l.password, "password", "p", "", "the `PASSWORD`; the default is $TT_CLI_PASSWORD, which the process list does not show")
	for _, name := range []string{"sslkeyfile", "sslcertfile", "sslcafile", "sslciphers"} {
		flags.Func(name, "not supported", func(string) error { l.tls = name; return nil })
		flags.Lookup(name).Hidden = true
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return withoutPassword(err) })
}

func (l *login) refuseTLS() error {
	if l.tls != "" {
		return usagef("--%s: %w", l.tls, play.ErrTLS)
	}
	return nil
}

// address takes each of the user and password from the flags or the URI, and failing that from the environment.
func (l *login) address(uri string) (play.Address, error) {
	a, err := play.ParseAddress(uri)
	if err != nil {
		return a, usageError{err}
	}
	if a.User != "" && l.user != "" || a.Password != "" && l.password != "" {
		return a, usagef("give the credentials in flags or in the URI, not in both")
	}
	a.User = cmp.Or(a.User, l.user, os.Getenv("TT_CLI_USERNAME"))
	a.Password = cmp.Or(a.Password, l.password, os.Getenv("TT_CLI_PASSWORD"))
	if a.User == "" && l.password != "" {
		return a, usagef("--password needs --username")
	}
	return a, nil
}

// mayHoldPassword reports whether text looks like a URI with credentials, or like the password's flag.
func mayHoldPassword(text string) bool {
	flag := strings.TrimLeft(text, "-")
	return strings.Contains(text, "@") || flag != text && strings.HasPrefix(strings.ToLower(flag), "p")
}

// withoutPassword rewords those of pflag's errors that repeat what was typed.
func withoutPassword(err error) error {
	var invalid *pflag.InvalidValueError
	var unknown *pflag.NotExistError
	switch {
	case errors.As(err, &invalid) && mayHoldPassword(invalid.GetValue()):
		return errLacksValue(invalid.GetFlag().Name)
	case errors.As(err, &unknown) && unknown.GetSpecifiedShortnames() != "":
		return fmt.Errorf("unknown flag: -%s", unknown.GetSpecifiedName())
	case errors.As(err, &unknown) && mayHoldPassword("--"+unknown.GetSpecifiedName()), errors.As(err, new(*pflag.InvalidSyntaxError)):
		return errors.New("unknown flag, which is not repeated here as it may hold a password")
	}
	return err
}

func errLacksValue(flag string) error {
	return fmt.Errorf("--%s lacks its value; what follows it is not repeated here, as it may hold a password", flag)
}

// checkSwallowedPassword refuses a flag that has taken the URI or the password's flag for its value, which a later message might repeat.
func checkSwallowedPassword(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		value := f.Value.String()
		if f.Name == "password" || f.Name == "username" && !strings.HasPrefix(value, "-") || !mayHoldPassword(value) || isJournalArg(value) {
			return
		}
		err = errLacksValue(f.Name)
	})
	return err
}

// checkStrayURI refuses a URI among the files before the error for a missing file repeats it.
func checkStrayURI(files []string) error {
	for i, arg := range files {
		if mayHoldPassword(arg) && !isJournalArg(arg) {
			return usagef("file %d does not exist; its name is not repeated here, as it may hold a password", i+1)
		}
	}
	return nil
}
