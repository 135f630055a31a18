#cloud-config
# A template: each dollar name becomes a quoted string. No model key is ever among them.
hostname: $name
users:
  - name: agent
    shell: /bin/bash
    sudo: "ALL=(ALL) NOPASSWD:ALL"
    ssh_authorized_keys:
      - $client_public
ssh_pwauth: false
manage_etc_hosts: localhost # it has no DNS, and sudo looks its name up

# The host makes the guest's SSH key, so it knows whom to expect from the first connection.
ssh_keys:
  ed25519_private: $guest_private
  ed25519_public: $guest_public

write_files:
  - path: /usr/local/bin/outgrow
    permissions: "0755"
    content: |
      #!/opt/outgrow/bin/python
      from outgrow.cli import main
      main()
  - path: /etc/sudoers.d/outgrow-proxy
    permissions: "0440"
    content: |
      Defaults env_keep += "http_proxy https_proxy no_proxy"

# So that the timers of its jobs run while nobody is logged in.
runcmd:
  - [loginctl, enable-linger, agent]
