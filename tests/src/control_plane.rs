//! A real, throwaway control plane: etcd, kube-apiserver with RBAC, and kube-scheduler on request.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use tempfile::TempDir;

use crate::api::Api;
use crate::process::{Process, command};
use crate::programs::tool;
use crate::{wait_for, wait_until};

pub struct ControlPlane {
    pub api: Api,
    /// For an administrator.
    pub kubeconfig: PathBuf,
    /// In the order in which they are to end.
    processes: Vec<Process>,
    folder: TempDir,
}

impl ControlPlane {
    pub fn start() -> Self {
        let folder = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap();
        let (ca_pem, token) = write_credentials(folder.path());
        // etcd takes no port 0, and a socket needs no port. It wants the socket's name to look like an address.
        let (clients, peers) = ("unix://localhost:1", "unix://localhost:2");
        let etcd = Process::spawn(
            command(tool("etcd"))
                .current_dir(&folder)
                .args(["--listen-client-urls", clients, "--advertise-client-urls", clients])
                .args(["--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers])
                .args(["--initial-cluster", &format!("default={peers}"), "--unsafe-no-fsync"]),
        );
        let (server, api) = wait_for("a free port for the API server", || {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let server = start_api_server(folder.path(), clients, port);
            let api = Api::new(format!("https://127.0.0.1:{port}"), &ca_pem, token.clone());
            // Another process can take the port between our look and the server's start.
            let is_ready = wait_for("the API server", || {
                if server.log().contains("address already in use") {
                    return Some(false);
                }
                etcd.assert_running();
                server.assert_running();
                api.request("GET", "/readyz", None).is_ok().then_some(true)
            });
            is_ready.then_some((server, api))
        });
        // No controller manager runs, so this is ours to do.
        let account = json!({"metadata": {"name": "default"}});
        wait_until("the default namespace", || {
            api.request("POST", "/api/v1/namespaces/default/serviceaccounts", Some(&account)).is_ok()
        });
        let mut plane = Self { api, kubeconfig: PathBuf::new(), processes: vec![server, etcd], folder };
        plane.kubeconfig = plane.write_kubeconfig("admin", &token);
        plane
    }

    pub fn with_scheduler(mut self) -> Self {
        let mut scheduler = command(tool("kube-scheduler"));
        scheduler.arg("--kubeconfig").arg(&self.kubeconfig).args(["--leader-elect=false", "--secure-port=0"]);
        self.processes.insert(0, Process::spawn(&mut scheduler));
        self
    }

    /// A kubeconfig for a new service account that has only the ClusterRole of the same name.
    pub fn kubeconfig_for_role(&self, role: &str) -> PathBuf {
        let accounts = "/api/v1/namespaces/default/serviceaccounts";
        self.api.create(accounts, &json!({"metadata": {"name": role}}));
        let binding = json!({
            "metadata": {"name": role},
            "roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": role}],
        });
        self.api.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding);
        let granted = self.api.create(&format!("{accounts}/{role}/token"), &json!({"spec": {}}));
        self.write_kubeconfig(role, granted["status"]["token"].as_str().unwrap())
    }

    /// Gives one ClusterRole, which is made if need be, the rules of another.
    pub fn copy_role(&self, from: &str, to: &str) {
        let roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
        let role = json!({"metadata": {"name": to}, "rules": self.api.get(&format!("{roles}/{from}"))["rules"]});
        self.api.request("PUT", &format!("{roles}/{to}"), Some(&role)).unwrap();
    }

    /// `kubectl` as the administrator.
    pub fn kubectl(&self) -> std::process::Command {
        let mut kubectl = command(tool("kubectl"));
        kubectl.env("KUBECONFIG", &self.kubeconfig).env("HOME", self.folder.path());
        kubectl
    }

    /// How many requests to change something the API server has had from a service account, allowed or not.
    pub fn write_attempts(&self, account: &str) -> usize {
        let user = format!("\"system:serviceaccount:default:{account}\"");
        fs::read_to_string(self.folder.path().join("audit.log"))
            .unwrap()
            .lines()
            .filter(|line| line.contains(&user))
            .count()
    }

    fn write_kubeconfig(&self, name: &str, token: &str) -> PathBuf {
        let cluster = json!({"server": self.api.url, "certificate-authority": self.folder.path().join("ca.crt")});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        });
        let path = self.folder.path().join(format!("{name}.kubeconfig"));
        fs::write(&path, config.to_string()).unwrap();
        path
    }
}

/// Returns the CA and the administrator's token. The API server's own certificate is no plain leaf, as rustls wants.
fn write_credentials(folder: &Path) -> (String, String) {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name.push(DnType::CommonName, "throwaway CA");
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
    let [tls_key, account_key, secret] = [(); 3].map(|()| KeyPair::generate().unwrap());
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&tls_key, &ca).unwrap();
    let token: String = secret.public_key_raw().iter().map(|byte| format!("{byte:02x}")).collect();
    let writes = json!({"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]});
    let audit = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [writes]});
    for (name, text) in [
        ("ca.crt", ca.pem()),
        ("tls.crt", certificate.pem()),
        ("tls.key", tls_key.serialize_pem()),
        ("accounts.key", account_key.serialize_pem()),
        ("accounts.pub", account_key.public_key_pem()),
        ("tokens.csv", format!("{token},admin,admin,system:masters\n")),
        ("audit.json", audit.to_string()),
    ] {
        fs::write(folder.join(name), text).unwrap();
    }
    (ca.pem(), token)
}

fn start_api_server(folder: &Path, etcd: &str, port: u16) -> Process {
    Process::spawn(
        command(tool("kube-apiserver"))
            .current_dir(folder)
            .args([format!("--etcd-servers={etcd}"), format!("--secure-port={port}")])
            .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"])
            .args([
                "--service-cluster-ip-range=10.96.0.0/24",
                "--authorization-mode=RBAC",
                "--token-auth-file=tokens.csv",
            ])
            .args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key"])
            .args([
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-account-key-file=accounts.pub",
            ])
            .args(["--service-account-signing-key-file=accounts.key"])
            .args(["--audit-policy-file=audit.json", "--audit-log-path=audit.log"])
            // With no kubelet and no controller manager, nobody would lift the not-ready taint.
            .arg("--disable-admission-plugins=TaintNodesByCondition"),
    )
}
