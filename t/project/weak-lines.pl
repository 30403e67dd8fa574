# Prints the lines of shell tests that cannot fail, or that fail by chance, and says what to write.
use strict;
use warnings;

# Each rule is a pattern for a line from which quoted text and comments have been removed.
my @rules = (
    [qr/^(?!.*\b(?:if|elif|while|until)\b).*&&(?!.*\|\|)/, 'set -e ignores what is before &&; write two commands'],
    [qr/(?:^|[;{(]|\bdo|\bthen)\s*! /,                     'set -e ignores a command after !; use `not`'],
    [qr/(?<!not )\b(?:diff|cmp)\b[^|;]*(?:<\(| -(?: |$))/, 'two empty outputs are equal; use `same`'],
    [qr/\|\s*head\b/,                                      'head can kill the writer; use `first`'],
    [qr/\|\s*grep\s+-\w*[qm]/,                             'grep -q and -m can kill the writer; leave them out'],
    [qr/^\s*(?:test|grep|holds|status_is|same)\b.*\|\|\s*true\s*$/, 'this asserts nothing'],
);
my $awk_exit = 'awk passes on empty input; set a flag, and test it and NR in END';

sub line_breaks { return $_[0] =~ tr/\n//cdr }

my $found = 0;
for my $file (@ARGV) {
    open my $input, '<', $file or die "$file: $!";
    my $text = do { local $/; <$input> };
    $text =~ s/(<<'?(\w+)'?[^\n]*\n)(.*?^\2$)/$1 . line_breaks($3)/gmse;
    my @lines = split /\n/, $text;
    $text =~ s{(?(DEFINE) (?<single> '[^']*' ) (?<double> "(?: \\. | \$(?&parentheses) | [^"\\] )*+" )
                          (?<parentheses> \( (?: \\. | (?&single) | (?&double) | (?&parentheses) | [^()] )*+ \) ))
               \\. | (?<!\S)\#[^\n]* | (?&single) | (?&double) | \[\[.*?\]\] | (?=\(\()(?&parentheses)}{line_breaks($&)}gsex;
    my @bare = split /\n/, $text;
    for my $i (0 .. $#lines) {
        my @advice = map { ($bare[$i] // '') =~ $_->[0] ? $_->[1] : () } @rules;
        push @advice, $awk_exit if $lines[$i] =~ /awk.*[^|] \{ exit 1 \}/;
        print "$file:", $i + 1, ": $_\n" for @advice;
        $found ||= @advice;
    }
}
exit($found ? 1 : 0);
