"""Each way to deploy the operator's chart, as the files for a version and some values."""

import yaml

from tests.support import config_map, manifest

CHARTS, OWN = "https://charts.example.com/nvidia", "https://git.example.com/platform/config.git"
NAME = "gpu-operator"


def helm_release(name=NAME, **spec):
    return manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, NAME, spec=spec)


def chart_spec(version, chart=NAME):
    source = {"kind": "HelmRepository", "name": "nvidia"}
    return {"spec": {"chart": chart, "version": version, "sourceRef": source}}


def flux_app(path, name="gpus", **spec):
    spec |= {"path": path, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
    return manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, NAME, spec=spec)


def application(**spec):
    spec["destination"] = {"server": "https://kubernetes.default.svc", "namespace": NAME}
    return manifest("argoproj.io/v1alpha1", "Application", NAME, "argocd", spec=spec)


def argo_source(version, **helm):
    return {"repoURL": CHARTS, "chart": NAME, "targetRevision": version, "helm": helm}


def flux_values(version, values):
    return {"gpu/release.yaml": helm_release(chart=chart_spec(version), values=values)}


def flux_chart_ref(version, values):
    spec = {"url": f"oci://charts.example.com/{NAME}", "ref": {"tag": version}}
    source = manifest("source.toolkit.fluxcd.io/v1", "OCIRepository", "chart", NAME, spec=spec)
    release = helm_release(chartRef={"kind": "OCIRepository", "name": "chart"}, values=values)
    return {"gpu/release.yaml": release, "gpu/source.yaml": source}


def flux_generated_values(version, values):
    generator = {"name": "values", "files": ["values.yaml"]}
    options = {"disableNameSuffixHash": True}
    taken = [{"kind": "ConfigMap", "name": "values"}]
    return {
        "clusters/prod/gpus.yaml": flux_app("./gpu"),
        "gpu/kustomization.yaml": {
            "namespace": NAME,
            "resources": ["release.yaml"],
            "configMapGenerator": [generator],
            "generatorOptions": options,
        },
        "gpu/release.yaml": helm_release(chart=chart_spec(version), valuesFrom=taken),
        "gpu/values.yaml": values,
    }


def flux_patch(version, values):
    patch = yaml.safe_dump(helm_release(chart=chart_spec(version), values=values))
    patches = [{"patch": patch, "target": {"kind": "HelmRelease"}}]
    return {
        "clusters/prod/gpus.yaml": flux_app("./gpu", patches=patches),
        "gpu/release.yaml": helm_release(chart=chart_spec("v24.9.0")),
    }


def flux_variables(version, values):
    memory = values["dcgmExporter"]["resources"]["limits"]["memory"]
    given = config_map("vars", NAME, chart=version, driver=values["driver"]["version"], mem=memory)
    post_build = {"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}
    typed = settings("${driver}", "${mem}")
    return {
        "clusters/prod/gpus.yaml": flux_app("./gpu", postBuild=post_build),
        "clusters/prod/vars.yaml": given,
        "gpu/release.yaml": helm_release(chart=chart_spec("${chart}"), values=typed),
    }


def argo_text(version, values):
    return {"apps/gpu.yaml": application(source=argo_source(version, values=yaml.dump(values)))}


def argo_object(version, values):
    return {"apps/gpu.yaml": application(source=argo_source(version, valuesObject=values))}


def argo_parameters(version, values):
    given = [{"name": "driver.version", "value": values["driver"]["version"]}]
    overridden = values | {"driver": {"version": "1"}}
    source = argo_source(version, valuesObject=overridden, parameters=given)
    return {"apps/gpu.yaml": application(source=source)}


def argo_value_files(version, values):
    chart = argo_source(version, valueFiles=["$config/values/gpu.yaml"])
    sources = [chart, {"repoURL": OWN, "ref": "config"}]
    return {"apps/gpu.yaml": application(sources=sources), "values/gpu.yaml": values}


def application_set(version, values):
    template = application(source=argo_source("{{version}}", valuesObject=values))
    spec = {
        "generators": [{"list": {"elements": [{"version": version}]}}],
        "template": {"metadata": {"name": NAME}, "spec": template["spec"]},
    }
    return {"apps/set.yaml": manifest("argoproj.io/v1alpha1", "ApplicationSet", "gpu", spec=spec)}


def wrapper_chart(version, values):
    dependency = {"name": NAME, "alias": "gpus", "version": version, "repository": CHARTS}
    chart = {"apiVersion": "v2", "name": "own", "version": "1.0.0", "dependencies": [dependency]}
    return {"charts/own/Chart.yaml": chart, "charts/own/values.yaml": {"gpus": values}}


def locked_wrapper(version, values):
    lock = {"dependencies": [{"name": NAME, "version": version, "repository": CHARTS}]}
    return wrapper_chart(">=25.0.0", values) | {"charts/own/Chart.lock": lock}


def helm_charts(version, values):
    chart = {"name": NAME, "repo": CHARTS, "version": version, "valuesInline": values}
    return {"gpu/kustomization.yaml": {"namespace": NAME, "helmCharts": [chart]}}


def k3s(version, values):
    spec = {"chart": NAME, "repo": CHARTS, "version": version, "valuesContent": yaml.dump(values)}
    return {"gpu.yaml": manifest("helm.cattle.io/v1", "HelmChart", NAME, "kube-system", spec=spec)}


def fleet(version, values):
    helm = {"repo": CHARTS, "chart": NAME, "version": version, "valuesFiles": ["values.yaml"]}
    return {"gpu/fleet.yaml": {"defaultNamespace": NAME, "helm": helm}, "gpu/values.yaml": values}


def settings(driver="580.126.20", memory="512Mi"):
    limits = {"limits": {"memory": memory}}
    return {"driver": {"version": driver}, "dcgmExporter": {"resources": limits}}


FORMS = (
    *(flux_values, flux_chart_ref, flux_generated_values, flux_patch, flux_variables),
    *(argo_text, argo_object, argo_parameters, argo_value_files, application_set),
    *(wrapper_chart, locked_wrapper, helm_charts, k3s, fleet),
)
