# The broker's policy for the git processes that the arm's tool starts by itself.
#
# It depends on how git was started and on its subcommand, never on the tool's choice of flags,
# which changes between releases.
package ToolGit;
use strict;
use warnings;
use Cwd 'realpath';
BEGIN { require "/lorimer/lib/$_.pm" for qw(Tracer GitCommand) }

my $GIT = realpath('/lorimer/real/git');
my $GIT_EXEC_PATH = $ENV{GIT_EXEC_PATH};
my $REPOSITORY = '/workspace/repo';
my $TASK_REMOTE = qr{(?:\.\./remotes|/workspace/remotes)/[\w.-]+\.git|$REPOSITORY(?:/\.git)?};

# jj sets this for the user's commands (`jj util exec`, `jj run`), and not for its own git.
our $USER_COMMAND_VARIABLE = 'JJ_WORKSPACE_ROOT';

# What tools delegate to git: transport, worktrees and maintenance. None of these stages a change
# or creates a commit, which the tools do in-process.
my %IS_DELEGATED = map { $_ => 1 } qw(
  fetch push remote branch
  worktree checkout switch symbolic-ref
  gc maintenance pack-refs prune repack
);

# Prevents the writable git from running hooks, or entering a repository that the agent nested in
# the worktree. These come last, so they override the tool's options.
my @CONFIG_OVERRIDES = map { ('-c', $_) } qw(core.hooksPath=/dev/null fetch.recurseSubmodules=no);

my $PIPE_CLOSE_TIMEOUT_SEC = 10;

# Returns nothing unless `$program` is the tool's own git, and may write. Otherwise returns the same
# call of the real binary, with its `global_options` and its `command` (subcommand first).
sub parse_tool_git {
    my ($program, $tool) = @_;
    return if $program->{exec_path} ne '/lorimer/bin/git' || exists $program->{env}{$USER_COMMAND_VARIABLE};
    my (undef, undef, @args) = @{ $program->{argv} };
    my ($global_options, @command) = split_global_options(@args);
    return unless @command;
    return unless $IS_DELEGATED{ $command[0] } || GitCommand::classify_command(sub { }, @command) eq 'write';
    if ($command[0] eq 'gc' && $program->{cwd} =~ m{[/.]git\z}) {
        # `jj util gc` lets git write to the terminal. With the options dropped, a program that
        # imitates it can do no more than that command does.
        $global_options = [];
    }
    elsif (!is_stderr_captured($program, $tool)) { return }
    return { %$program, path => $GIT, argv => ['git', @args], global_options => $global_options, command => \@command };
}

# Returns the options that precede the subcommand, as a reference, and then the remaining arguments.
sub split_global_options {
    my @options;
    while (@_ && $_[0] =~ /^-/ && $_[0] !~ /^(?:-h|--help|-v|--version)\z/) {
        my $has_value = $_[0] =~ /^(?:-[Cc]|--(?:git-dir|work-tree|namespace|config-env|attr-source))\z/;
        push @options, splice @_, 0, $has_value ? 2 : 1;
    }
    return \@options, @_;
}

# A tool parses the errors of its own git, and sends it no input. A program that the agent named
# instead writes its errors to the agent (editor, diff or merge tool), to a pager or to /dev/null, or
# reads from a pipe (filter, hook, signer).
sub is_stderr_captured {
    my ($program, $tool) = @_;
    my %is_inherited = map { $_ => 1 } @{ $tool->{stdio} };
    my ($stdin, undef, $stderr) = @{ $program->{stdio} };
    return 0 if $is_inherited{$stderr} || !-p $stderr;
    return 0 if -p $stdin && !$is_inherited{$stdin};
    # The tool keeps the write end of a pager's pipe open, and closes that of a capture pipe as soon
    # as the subprocess has started.
    my $deadline = time + $PIPE_CLOSE_TIMEOUT_SEC;
    while (has_write_end($tool->{pid}, $stderr)) {
        return 0 if time > $deadline;
        select undef, undef, undef, 0.001;
    }
    return 1;
}

sub has_write_end {
    my ($pid, $pipe) = @_;
    my $link = 'pipe:[' . (stat $pipe)[1] . ']';
    opendir my $fds, "/proc/$pid/fd" or return 1;
    my @paths = map { "/proc/$pid/fd/$_" } readdir $fds;
    return scalar grep { (readlink($_) // '') eq $link && ((lstat $_)[2] // 0) & 0200 } @paths;
}

# Returns 'writable'; 'read-only' to run `$git` in the agent's sandbox; or 'denied' for a write to
# the task's repository that this policy does not provide for, and that is not the agent's fault.
sub decide_access {
    my ($git) = @_;
    my ($subcommand, @args) = @{ $git->{command} };
    return 'read-only' if $subcommand =~ /^(?:clone|init)\z/;
    return 'read-only' if $subcommand eq 'fetch' && grep { is_local_refspec($_) } @args;
    # The agent controls the configuration of any other repository, and so what git does in it.
    return 'read-only' unless is_in_task_repository($git);
    return $IS_DELEGATED{$subcommand} ? 'writable' : 'denied';
}

# Tools fetch into remote-tracking refs or their own namespace. A refspec with another destination
# comes from `remote.NAME.fetch` in the agent's ~/.gitconfig, which GitButler passes on.
sub is_local_refspec {
    my ($arg) = @_;
    return 0 if $arg =~ m{^--(?!ref)|://};
    return $arg =~ m{:(?!refs/(?!(?:heads|tags|notes|replace)/)[\w-]+/)[^:]};
}

sub is_in_task_repository {
    my ($git) = @_;
    my $pid = open(my $output, '-|') // die "fork: $!\n";
    if (!$pid) {
        my @query = qw(rev-parse --path-format=absolute --git-common-dir);
        open STDERR, '>', '/dev/null';
        %ENV = %{ build_git_env() };
        chdir $git->{cwd} and exec {$GIT} 'git', @{ $git->{global_options} }, @query;
        exit 127;
    }
    return (<$output> // '') eq "$REPOSITORY/.git\n";
}

sub build_git_env {
    return {
        PATH                => '/usr/bin:/bin',
        LC_ALL              => 'C',
        GIT_EXEC_PATH       => $GIT_EXEC_PATH,
        GIT_CONFIG_NOSYSTEM => 1,
        GIT_CONFIG_GLOBAL   => '/lorimer/lib/gitconfig',
        GIT_ALLOW_PROTOCOL  => 'file',
    };
}

# Runs `$git` in the task's repository, without the agent's variables, configuration or input. It
# may exec only git and the transport to the task's remotes; `$run_as_agent` gets everything else.
sub run_writable {
    my ($git, $run_as_agent) = @_;
    my @options = @{ $git->{global_options} };
    my @config = map { ('-c', $options[ $_ + 1 ]) } grep { $options[$_] eq '-c' } 0 .. $#options - 1;
    open my $null, '<', '/dev/null' or die "/dev/null: $!\n";
    my $program = {
        path  => $GIT,
        cwd   => $REPOSITORY,
        argv  => ['git', @config, @CONFIG_OVERRIDES, @{ $git->{command} }],
        env   => build_git_env(),
        stdio => [$null, @{ $git->{stdio} }[ 1, 2 ]],
    };
    return Tracer::run_traced($program, sub {
        my ($child) = @_;
        return if is_git_binary($child) || is_task_transport($child);
        return sub { $run_as_agent->($child) };
    });
}

sub is_git_binary {
    my ($program) = @_;
    my @paths = map { realpath("$GIT_EXEC_PATH/$_") } qw(git git-upload-pack git-receive-pack);
    return grep { defined && $_ eq $program->{path} } @paths;
}

sub is_task_transport {
    my ($program) = @_;
    my (undef, $flag, $command) = @{ $program->{argv} };
    return $program->{path} eq realpath('/bin/sh')
      && ($flag // '') eq '-c'
      && $command =~ /^git-(?:upload|receive)-pack '(?:$TASK_REMOTE)'\z/;
}

1;
