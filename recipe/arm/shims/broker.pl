# Runs the arm's tool for the agent, in the only sandbox where Git state is writable.
# Usage: broker.pl TOOL <DENIAL_TOKEN
# Standard output, which the driver reads, has one line for each git write that was not run:
# "git ..." if the agent started it, and the same prefixed with the token if the tool did.
use strict;
use warnings;
BEGIN { require '/lorimer/lib/ToolGit.pm' }

my ($TOOL) = @ARGV;
my $DENIAL_TOKEN = <STDIN>;
my $MAX_SESSIONS = 64;

# Only these of the agent's variables reach the tool. Others, such as LD_PRELOAD, could inject code.
my $FORWARDED_VARIABLES = qr/^(?:JJ_\w+|BUT_\w+|AI_AGENT|GIT_(?:AUTHOR|COMMITTER)_\w+|GIT_EDITOR
                              |EDITOR|VISUAL|PAGER|PATH|TMPDIR|TERM|COLUMNS|NO_COLOR|TZ)\z/x;

my $listener = Ipc::create_socket();
bind $listener, Ipc::pack_address("$Ipc::SOCKET.new") or die "bind: $!\n";
listen $listener, 128 or die "listen: $!\n";
rename "$Ipc::SOCKET.new", $Ipc::SOCKET or die "rename: $!\n";

my $session_count = 0;
while (accept my $client, $listener) {
    # The agent's processes have pid 0 in this namespace. Any other peer is the driver's stop request.
    my ($SOL_SOCKET, $SO_PEERCRED, $WNOHANG) = (1, 17, 1);
    exit 0 if unpack 'i', getsockopt $client, $SOL_SOCKET, $SO_PEERCRED;
    $session_count-- while waitpid(-1, $WNOHANG) > 0;
    next if $session_count >= $MAX_SESSIONS;
    $session_count++ if eval { Ipc::spawn_process(sub { serve_client($client) }) };
}
die "accept: $!\n";

sub serve_client {
    my ($client) = @_;
    close $listener;
    my ($fields, @stdio) = Ipc::receive_message($client);
    my ($kind, @rest) = @$fields or return 0;
    if ($kind eq 'violation') {
        record_git_command('', @rest);
        return 0;
    }
    # The session is one process group, which is killed when either the tool or its client exits.
    setpgrp;
    open STDERR, '>&', fileno $stdio[2] or return 1;
    Ipc::spawn_process(sub { sysread $client, my $byte, 1; kill 'KILL', 0 });
    my $exit_code = eval { run_tool($client, Ipc::deserialize_program(\@stdio, @rest)) };
    print STDERR "$TOOL: $@" unless defined $exit_code;
    eval { Ipc::send_message($client, ['exit', $exit_code // 126]) };
    kill 'KILL', 0;
}

sub record_git_command {
    my ($prefix, @args) = @_;
    syswrite STDOUT, $prefix . substr("git @args" =~ tr/ -~/?/cr, 0, 300) . "\n";
}

sub run_tool {
    my ($client, $request) = @_;
    my @forwarded = grep { /$FORWARDED_VARIABLES/ } keys %{ $request->{env} };
    my %env = (%ENV, map { $_ => $request->{env}{$_} } @forwarded);
    $env{PATH} = "/lorimer/bin:$env{PATH}";
    delete $env{$ToolGit::USER_COMMAND_VARIABLE};
    my $tool = { %$request, path => "/lorimer/real/$TOOL", env => \%env };
    return Tracer::run_traced($tool, sub {
        my ($program, $tool_pid) = @_;
        return sub { run_subprocess($client, $program, { %$tool, pid => $tool_pid }) };
    });
}

# Runs a program that `$tool` has started, and returns its exit code.
sub run_subprocess {
    my ($client, $program, $tool) = @_;
    my $git = ToolGit::parse_tool_git($program, $tool) or return run_as_agent($client, $program);
    my $access = ToolGit::decide_access($git);
    if ($access eq 'writable') {
        return ToolGit::run_writable($git, sub { run_as_agent($client, @_) });
    }
    record_git_command($DENIAL_TOKEN, @{ $git->{command} }) if $access eq 'denied';
    # The real binary bypasses the shim, so this is never recorded as a violation.
    return run_as_agent($client, $git);
}

# Has the client run `$program` in the agent's sandbox, and returns its exit code.
sub run_as_agent {
    my ($client, $program) = @_;
    pipe my $reader, my $writer or die "pipe: $!\n";
    Ipc::send_message($client, ['run', Ipc::serialize_program($program)], @{ $program->{stdio} }, $writer);
    close $writer;
    my $exit_code;
    return sysread($reader, $exit_code, 1) ? ord $exit_code : 126;
}
