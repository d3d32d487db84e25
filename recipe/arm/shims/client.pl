#!/usr/bin/perl
# Shim for the brokered tool. The broker runs the tool; this client runs the tool's subprocesses in
# the agent's sandbox.
use strict;
BEGIN { require '/lorimer/lib/Ipc.pm' }

my ($name) = $0 =~ m{([^/]*)\z};
if (!$ENV{LORIMER_INSIDE} and open my $calls, '>>', '/lorimer/calls') { print $calls "$name\n" }

my $tool = { path => $name, cwd => readlink '/proc/self/cwd', argv => [$name, @ARGV], env => \%ENV };
my $broker = Ipc::send_request(['tool', Ipc::serialize_program($tool)], \*STDIN, \*STDOUT, \*STDERR);

$SIG{CHLD} = 'IGNORE';
while (1) {
    my ($fields, @files) = Ipc::receive_message($broker);
    my ($kind, @rest) = @$fields or die "$name: too many commands are running at once\n";
    exit $rest[0] if $kind eq 'exit';
    my $reply = pop @files;
    Ipc::spawn_process(sub { run_subprocess(Ipc::deserialize_program(\@files, @rest), $reply) });
}

sub run_subprocess {
    my ($program, $reply) = @_;
    close $broker;
    $SIG{CHLD} = 'DEFAULT';
    $program->{env} = { %ENV, %{ $program->{env} }, LORIMER_INSIDE => 1 };
    waitpid Ipc::spawn_process(sub { Ipc::exec_program($program) }), 0;
    my $exit_code = Ipc::to_exit_code($?);
    open my $reply_pipe, '>&', fileno $reply or die "reply: $!\n";
    syswrite $reply_pipe, chr $exit_code;
    return 0;
}
